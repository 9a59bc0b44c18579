"""Agents, which connect clusters that the server cannot dial."""

from typing import Annotated

from entities.agents.agent import BYOKSetupInstruction, ClusterAgent
from entities.base import Document
from entities.clusters.cluster import BYOKCluster
from resolvers.request.arguments import ClusterName, ExpectedVersion
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.agents import setup

fields = Fields()

_SETUP = "infra_getBYOKClusterSetupInstructions"


@fields.query(
    "infrat_getBYOKClusterSetupInstructions",
    list[BYOKSetupInstruction] | None,
    deprecated=f"Use {_SETUP}.",
)
@fields.query(_SETUP, list[BYOKSetupInstruction] | None)
async def setup_instructions(
    call: Call,
    name: ClusterName,
    only_helm_values: Annotated[
        bool, about("Give one step, whose `command` is the agent's settings as JSON.")
    ] = False,
) -> list[Document]:
    """The commands that install a cluster's agent, in order. They hold its token, so they are for
    members, and reading them is audited."""
    return await setup.setup_instructions(
        call.backend, call.caller, name, only_values=only_helm_values
    )


@fields.mutation("infra_upgradeHelmKloudliteAgent", bool)
async def upgrade_agent(call: Call, cluster_name: ClusterName) -> bool:
    """Replace a cluster's agent with the one that this server hands out. The cluster's check
    `agentUpgrade` tells how that goes."""
    return await setup.upgrade_agent(call.backend, call.caller, cluster_name)


@fields.mutation("infra_rotateClusterToken", BYOKCluster | None)
async def rotate_token(
    call: Call, cluster_name: ClusterName, expected_version: ExpectedVersion = None
) -> Document:
    """Give a cluster a new `clusterToken`, which cuts its agent off until the first setup command
    has been run again."""
    return await setup.rotate_token(
        call.store, call.backend.keys, call.caller, cluster_name, expected_version
    )


@fields.on(BYOKCluster, "clusterToken", str)
async def cluster_token(call: Call) -> str:
    """What the cluster's agent signs in with; empty if it has none. Viewers get a mask, and every
    other read is audited."""
    return await setup.show_token(call.backend, call.caller, call.parent)


@fields.on(ClusterAgent, "availableVersion", str | None)
def available_version(call: Call) -> str | None:
    """The version that an upgrade would install."""
    bundle = call.backend.agent_bundle
    return bundle.version if bundle else None


@fields.on(ClusterAgent, "needsUpgrade", bool)
def needs_upgrade(call: Call) -> bool:
    """Whether it is too old to carry kubectl's exec, attach, cp and port-forward. It still
    mirrors. Call `infra_upgradeHelmKloudliteAgent`."""
    return not call.parent.get("carriesUpgrades")
