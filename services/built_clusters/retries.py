"""Retrying a built cluster of either kind."""

from adapters.hosted_processes import PORT_IN_USE
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import MANAGED_CLUSTERS, ClusterPhase
from entities.events.event import AuditAction
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.records.kind import NAME
from services.managed_clusters import reading
from services.records import records


async def retry_cluster(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.CHANGE_CLUSTER, name)

    async def retry(tx: Store) -> Document:
        if await tx.records(HOSTED_CLUSTERS, caller.scope).documents({NAME: name}, [NAME]):
            return await _retry_hosted(tx, caller, name)
        return await reading.retry_cluster(tx, caller, name)

    return await store.transaction(retry)


async def _retry_hosted(tx: Store, caller: Caller, name: str) -> Document:
    before = await records.load_for_update(tx, caller, HOSTED_CLUSTERS, {NAME: name}, None)
    after = before.model_copy(deep=True).revised(caller.author)
    if any(check.reason == PORT_IN_USE for check in before.status.checks.values()):
        after.status.hosted = None
    if after.status.phase is ClusterPhase.FAILED:
        after.status.enter(ClusterPhase.PROVISIONING, "Trying again.")
    await tx.records(HOSTED_CLUSTERS, caller.scope).save(before, after)
    await records.audit(tx, caller, AuditAction.RETRY, MANAGED_CLUSTERS, after.document())
    return after.document()
