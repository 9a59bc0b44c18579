"""The tokens with which agents sign in."""

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.agents.agent import AGENT_CONNECTIONS, new_cluster_token
from entities.clusters.cluster import BYOKCluster
from entities.clusters.kinds import CLUSTER_TOKEN
from entities.records.record import Sealed


def give_token(keys: KeyRing, cluster: BYOKCluster) -> None:
    token = new_cluster_token(cluster.id).encode()
    binding = CLUSTER_TOKEN.binding(cluster.account_name, cluster.id)
    cluster.sealed_token = keys.seal_bytes(token, binding)


def open_token(keys: KeyRing, account: str, cluster_id: str, sealed: Sealed) -> str:
    return keys.open_bytes(sealed, CLUSTER_TOKEN.binding(account, cluster_id)).decode()


async def cut_tunnels(tx: Store, cluster: BYOKCluster) -> None:
    """In a transaction that also writes the cluster, which an agent's sign-in cannot slip past."""
    await tx.records(AGENT_CONNECTIONS, cluster.account_name).delete({"clusterId": cluster.id})
