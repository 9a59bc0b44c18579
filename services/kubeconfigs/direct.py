"""The emergency path: a certificate for a built cluster's own API server."""

from datetime import timedelta

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.impersonation import user_name
from entities.access.rules import Action, Caller
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.clusters.cluster import CLUSTERS
from entities.errors import Conflict, Forbidden
from entities.events.event import AuditAction
from entities.records.kind import NAME
from services.built_clusters.pki import issue_access
from services.kubeconfigs.clusters import ONLY_OPERATORS, not_up
from services.records import records

DIRECT_LIFETIME = timedelta(hours=1)
_MESSAGE = "A direct certificate in system:masters. It lasts an hour, and cannot be revoked."


async def issue_direct(store: Store, keys: KeyRing, caller: Caller, name: str) -> str:
    caller.require(Action.ISSUE_DIRECT_KUBECONFIG, name)
    found = await records.get(store, caller, CLUSTERS, {NAME: name})
    cluster = await store.records(BUILT_CLUSTERS, caller.scope).get({"_id": found["id"]})
    refusal = f"There is no direct kubeconfig for cluster {name!r}."
    if cluster is None:
        raise Conflict(f"{refusal} It is attached, and its credentials are never handed out.")
    if cluster.runs_as_processes and not caller.may(Action.USE_PROCESS_CLUSTER):
        raise Forbidden(f"{refusal} {ONLY_OPERATORS}")
    if not (cluster.founded_at and cluster.endpoint):
        raise Conflict(f"{refusal} {not_up(name)}")
    action = AuditAction.ISSUE_KUBECONFIG
    await store.transaction(
        lambda tx: records.audit(tx, caller, action, CLUSTERS, found, message=_MESSAGE)
    )
    user = user_name(caller.author.user_id)
    return issue_access(keys, cluster, cluster.endpoint, user, DIRECT_LIFETIME).to_kubeconfig()
