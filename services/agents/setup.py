"""Installing and upgrading a cluster's agent, and issuing the token with which it signs in."""

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.agents.agent import AGENT_CONNECTIONS, AgentUpgrade, new_cluster_token
from entities.agents.bundle import AgentBundle, setup_commands, setup_values
from entities.base import Document
from entities.clusters.cluster import BYOK_CLUSTERS, BYOKCluster
from entities.clusters.kinds import CLUSTER_TOKEN
from entities.errors import Conflict, Unsupported
from entities.events.event import AuditAction
from entities.records.kind import NAME
from entities.records.record import MASK, Sealed
from services.backend import Backend
from services.records import records

HAS_KUBECONFIG = (
    "The cluster is reached with its kubeconfig, so it takes no agent. To switch, call "
    "infra_updateBYOKCluster with useAgent: true."
)
_TOKEN = ["clusterToken"]


def offered_bundle(agent_bundle: AgentBundle | None) -> AgentBundle:
    if agent_bundle is None:
        raise Unsupported(
            "Agents call the server at FLEETGRAPH_PUBLIC_URL, and it is not set to an https "
            "address. Ask the server's operator to set it, or attach the cluster with "
            "`fleetgraph cluster attach`."
        )
    return agent_bundle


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
    bundle = offered_bundle(backend.agent_bundle)
    if cluster.sealed:
        raise Conflict(HAS_KUBECONFIG)
    if not cluster.sealed_token:
        raise Conflict("The cluster has no token yet. Call infra_rotateClusterToken to make one.")
    token = await _audited_token(backend, caller, cluster.document(), cluster.sealed_token)
    steps = setup_values(bundle, token) if only_values else setup_commands(bundle, token)
    return [step.document() for step in steps]


async def rotate_token(
    store: Store, keys: KeyRing, caller: Caller, name: str, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_AGENT, name)

    async def rotate(tx: Store) -> Document:
        key = {NAME: name}
        before = await records.load_for_update(tx, caller, BYOK_CLUSTERS, key, expected_version)
        after = before.revised(caller.author)
        give_token(keys, after)
        await tx.records(BYOK_CLUSTERS, caller.scope).save(before, after)
        await close_tunnels(tx, after)
        await records.audit(tx, caller, AuditAction.ROTATE, BYOK_CLUSTERS, after.document(), _TOKEN)
        return after.document()

    return await store.transaction(rotate)


async def upgrade_agent(backend: Backend, caller: Caller, name: str) -> bool:
    caller.require(Action.CHANGE_AGENT, name)

    async def request(tx: Store) -> None:
        before = await records.load_for_update(tx, caller, BYOK_CLUSTERS, {NAME: name}, None)
        offered_bundle(backend.agent_bundle)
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


def give_token(keys: KeyRing, cluster: BYOKCluster) -> None:
    token = new_cluster_token(cluster.id).encode()
    binding = CLUSTER_TOKEN.binding(cluster.account_name, cluster.id)
    cluster.sealed_token = keys.seal_bytes(token, binding)


def open_token(keys: KeyRing, account: str, cluster_id: str, sealed: Sealed) -> str:
    return keys.open_bytes(sealed, CLUSTER_TOKEN.binding(account, cluster_id)).decode()


async def close_tunnels(tx: Store, cluster: BYOKCluster) -> None:
    """`tx` must also write the cluster, so that a concurrent agent sign-in conflicts with it."""
    await tx.records(AGENT_CONNECTIONS, cluster.account_name).delete({"clusterId": cluster.id})


async def _audited_token(
    backend: Backend, caller: Caller, cluster: Document, sealed: Sealed
) -> str:
    await records.audit(
        backend.store, caller, AuditAction.READ_CREDENTIAL, BYOK_CLUSTERS, cluster, _TOKEN
    )
    return open_token(backend.keys, cluster["accountName"], cluster["id"], sealed)
