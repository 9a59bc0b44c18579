"""What callers do with a cluster's agent: install it, upgrade it and replace its token."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.agents.agent import AgentUpgrade
from entities.agents.bundle import AgentBundle
from entities.agents.setup import setup_commands, setup_values
from entities.base import Document
from entities.clusters.cluster import BYOK_CLUSTERS
from entities.errors import Conflict, Unsupported
from entities.events.event import AuditAction
from entities.records.kind import NAME
from entities.records.record import MASK, Sealed
from services.agents.tokens import cut_tunnels, give_token, open_token
from services.backend import Backend
from services.records import records

HAS_KUBECONFIG = (
    "The cluster is reached with its kubeconfig, so it takes no agent. To switch, call "
    "infra_updateBYOKCluster with useAgent: true."
)
_TOKEN = ["clusterToken"]


def offered_bundle(backend: Backend) -> AgentBundle:
    if backend.agent_bundle is None:
        raise Unsupported(
            "Agents call the server at FLEETGRAPH_PUBLIC_URL, and it is not set to an https "
            "address. Ask the server's operator to set it, or attach the cluster with "
            "`fleetgraph cluster attach`."
        )
    return backend.agent_bundle


async def show_token(backend: Backend, caller: Caller, cluster: Document) -> str:
    if not (sealed := cluster.get("sealedToken")):
        return ""
    if not caller.may(Action.READ_CLUSTER_CREDENTIALS, cluster["metadata"]["name"]):
        return MASK
    return await _audited_token(backend, caller, cluster, Sealed.model_validate(sealed))


async def setup_instructions(
    backend: Backend, caller: Caller, name: str, *, only_values: bool
) -> list[Document]:
    caller.require(Action.READ_CLUSTER_CREDENTIALS, name)
    cluster = await records.load(backend.store, caller, BYOK_CLUSTERS, {NAME: name})
    bundle = offered_bundle(backend)
    if cluster.sealed:
        raise Conflict(HAS_KUBECONFIG)
    if not cluster.sealed_token:
        raise Conflict("The cluster has no token yet. Call infra_rotateClusterToken to make one.")
    token = await _audited_token(backend, caller, cluster.document(), cluster.sealed_token)
    steps = setup_values(bundle, token) if only_values else setup_commands(bundle, token)
    return [step.document() for step in steps]


async def rotate_token(
    backend: Backend, caller: Caller, name: str, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_AGENT, name)

    async def rotate(tx: Store) -> Document:
        key = {NAME: name}
        before = await records.load_for_update(tx, caller, BYOK_CLUSTERS, key, expected_version)
        after = before.revised(caller.author)
        give_token(backend.keys, after)
        await tx.records(BYOK_CLUSTERS, caller.scope).save(before, after)
        await cut_tunnels(tx, after)
        await records.audit(tx, caller, AuditAction.ROTATE, BYOK_CLUSTERS, after.document(), _TOKEN)
        return after.document()

    return await backend.store.transaction(rotate)


async def upgrade_agent(backend: Backend, caller: Caller, name: str) -> bool:
    caller.require(Action.CHANGE_AGENT, name)

    async def request(tx: Store) -> None:
        before = await records.load_for_update(tx, caller, BYOK_CLUSTERS, {NAME: name}, None)
        offered_bundle(backend)
        if before.sealed:
            raise Conflict(HAS_KUBECONFIG)
        if before.agent is None:
            raise Conflict(
                f"No agent has connected from cluster {name!r} yet. Install it with the commands "
                "of infra_getBYOKClusterSetupInstructions."
            )
        after = before.model_copy(update={"agent_upgrade": AgentUpgrade()})
        await records.update(tx, caller, BYOK_CLUSTERS, before, after)

    await backend.store.transaction(request)
    return True


async def _audited_token(
    backend: Backend, caller: Caller, cluster: Document, sealed: Sealed
) -> str:
    await records.audit(
        backend.store, caller, AuditAction.READ_CREDENTIAL, BYOK_CLUSTERS, cluster, _TOKEN
    )
    return open_token(backend.keys, cluster["accountName"], cluster["id"], sealed)
