"""Authenticating an agent and recording its connection."""

import hmac
import re
from dataclasses import dataclass, field

from adapters.mongo.store import Store
from entities.agents.agent import AGENT_CONNECTIONS, MAX_CONNECTIONS, AgentConnection, cluster_id_in
from entities.base import now
from entities.clusters.cluster import BYOK_CLUSTERS, BYOKCluster
from entities.errors import BadInput, Conflict, LimitExceeded, Unauthenticated
from entities.records.conditions import AtMost, any_of
from services.agents.setup import HAS_KUBECONFIG, offered_bundle, open_token
from services.backend import Backend
from services.records.records import envelope_in

_WORD = re.compile(r"[\w.-]{1,128}", re.ASCII)
_UNKNOWN_TOKEN = (
    "The token is no cluster's: it was rotated, or its cluster was detached. "
    "Run the commands of infra_getBYOKClusterSetupInstructions again."
)


@dataclass(frozen=True)
class Greeting:
    token: str = field(repr=False)
    version: str
    cluster_uid: str
    arrived_at: str
    """The local address on which this replica accepted the call."""
    carries_upgrades: bool = True


async def cluster_id_of(backend: Backend, token: str) -> str:
    """Runs outside a transaction, so that an invalid token costs only one read."""
    offered_bundle(backend.agent_bundle)
    await backend.authenticator.pause.require_resumed(backend.store)
    return (await _cluster_of(backend, backend.store, token)).id


async def sign_in(backend: Backend, greeting: Greeting) -> AgentConnection:
    """The stored connection, for `AgentTunnels.hold`."""
    if not (_WORD.fullmatch(greeting.version) and _WORD.fullmatch(greeting.cluster_uid)):
        raise BadInput.at("", "The agent must state its version and its cluster's UID.")
    connection = await backend.store.transaction(lambda tx: _register(backend, tx, greeting))
    if connection.refused:
        raise Conflict(from_another_cluster(connection))
    return connection


def from_another_cluster(connection: AgentConnection) -> str:
    return (
        f"The agent runs in another cluster than {connection.cluster_name!r} did: its kube-system "
        f"namespace has the UID {connection.cluster_uid}. If the cluster was rebuilt, call "
        "infra_updateBYOKCluster with confirmDifferentCluster: true."
    )


async def _register(backend: Backend, tx: Store, greeting: Greeting) -> AgentConnection:
    cluster = await _cluster_of(backend, tx, greeting.token)
    if cluster.sealed:
        raise Conflict(HAS_KUBECONFIG)
    # A concurrent token rotation or detachment conflicts with this transaction.
    await tx.records(BYOK_CLUSTERS, cluster.account_name).set({"_id": cluster.id}, {})
    connection = AgentConnection(
        **envelope_in(cluster, cluster.metadata.name),
        cluster_uid=greeting.cluster_uid,
        version=greeting.version,
        carries_upgrades=greeting.carries_upgrades,
        refused=cluster.cluster_uid not in (None, greeting.cluster_uid),
    )
    stored, own = tx.records(AGENT_CONNECTIONS, cluster.account_name), {"clusterId": cluster.id}
    await stored.delete(own | any_of({"refused": True}, {"expiresAt": AtMost(now())}))
    if len(await stored.documents(own, ["_id"])) >= MAX_CONNECTIONS:
        raise LimitExceeded(f"The cluster has {MAX_CONNECTIONS} agents connected. One is enough.")
    backend.connector.tunnels.advertise(connection, greeting.arrived_at)
    await stored.insert(connection)
    return connection


async def _cluster_of(backend: Backend, store: Store, token: str) -> BYOKCluster:
    if cluster_id := cluster_id_in(token):
        where = {"_id": cluster_id, "markedForDeletion": False}
        for found in await store.across_accounts(BYOK_CLUSTERS, where):
            cluster = BYOKCluster.model_validate(found)
            if cluster.sealed_token and hmac.compare_digest(
                token,
                open_token(backend.keys, cluster.account_name, cluster.id, cluster.sealed_token),
            ):
                return cluster
    raise Unauthenticated(_UNKNOWN_TOKEN)
