"""Starting a built cluster's deletion, or forcing it and leaving its resources behind."""

from contextlib import suppress
from functools import partial

from adapters.hosted_processes import ProcessHost
from adapters.mongo.reconciling.leases import lease_key, revoke
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller, Scope
from entities.base import value_at
from entities.built_clusters.cluster import (
    BUILT_CLUSTERS,
    MANAGED_CLUSTERS,
    BuiltCluster,
    ClusterPhase,
)
from entities.clouds.cloud import CloudResource
from entities.clouds.site import SITES
from entities.clusters.cluster import require_unprotected
from entities.errors import InUse, Unavailable
from entities.events.event import AUDIT, AuditAction, AuditEntry
from entities.node_pools.pool import NODE_POOLS
from entities.records.kind import NAME
from services.clusters.membership import purge
from services.hosted_clusters.hosting import require_no_guests
from services.records import records
from services.records.name_check import refuse_other_kind_of_cluster


async def delete_cluster(
    store: Store, processes: ProcessHost, caller: Caller, name: str, *, cascade: bool, force: bool
) -> bool:
    caller.require(Action.CHANGE_CLUSTER, name)

    async def mark(tx: Store) -> BuiltCluster | None:
        cluster = await tx.records(BUILT_CLUSTERS, caller.scope).get({NAME: name})
        if cluster is None:
            await refuse_other_kind_of_cluster(tx, caller.scope, name, "infra_deleteBYOKCluster")
        if cluster and not cluster.marked_for_deletion:
            await _require_deletable(tx, cluster, cascade=cascade)
            cluster = await begin_deletion(tx, caller, cluster, "A deletion was requested.")
        if cluster and force and not cluster.forgotten:
            await _forget(tx, caller, cluster)
        return cluster

    if (marked := await store.transaction(mark)) and force:
        await store.once_committed(partial(_purge_now, processes, marked))
    return True


async def begin_deletion(
    tx: Store, caller: Caller, cluster: BuiltCluster, reason: str
) -> BuiltCluster:
    """Also unpauses the cluster, or its machines and sites would never be deleted."""
    await require_no_guests(tx, cluster)
    marked = cluster.model_copy(update={"marked_for_deletion": True, "paused": False}, deep=True)
    marked = marked.revised(caller.author)
    marked.status.is_ready = False
    marked.status.enter(ClusterPhase.DELETING, reason)
    await tx.records(BUILT_CLUSTERS, cluster.account_name).save(cluster, marked)
    await records.audit(tx, caller, AuditAction.DELETE, MANAGED_CLUSTERS, cluster.document())
    return marked


async def cloud_resources(store: Store, scope: Scope | str, name: str) -> list[CloudResource]:
    """As its sites last saw them. Two regions of one project both show its global resources."""
    sites = await store.records(SITES, scope).all({"clusterName": name})
    found = (each for site in sites for each in site.resources)
    return list({(e.provider, e.region, e.type, e.id): e for e in found}.values())


async def _require_deletable(tx: Store, cluster: BuiltCluster, *, cascade: bool) -> None:
    name = cluster.metadata.name
    require_unprotected(cluster, "infra_updateCluster")
    where = cluster.contents() | {"markedForDeletion": False}
    pools = await tx.records(NODE_POOLS, cluster.account_name).documents(where, [NAME])
    if pools and not cascade:
        names = ", ".join(sorted(repr(value_at(each, NAME)) for each in pools))
        raise InUse(
            f"The cluster {name!r} has the node pools {names}. Delete them first, or pass "
            "cascade: true."
        )


async def _forget(tx: Store, caller: Caller, cluster: BuiltCluster) -> None:
    # Stops the mirror from writing new records during the purge.
    await revoke(tx, lease_key(MANAGED_CLUSTERS, cluster.id))
    forgotten = cluster.model_copy(update={"forgotten": True}).revised(caller.author)
    await tx.records(BUILT_CLUSTERS, cluster.account_name).save(cluster, forgotten)
    entry = AuditEntry(
        account_name=cluster.account_name,
        display_name=cluster.metadata.name,
        created_by=caller.author,
        action=AuditAction.FORGET,
        subject_kind=MANAGED_CLUSTERS.name,
        subject_id=cluster.id,
        request_id=caller.request_id,
        leftovers=await _leftovers(tx, cluster),
    )
    await tx.records(AUDIT, cluster.account_name).insert(entry)


async def _leftovers(tx: Store, cluster: BuiltCluster) -> list[CloudResource]:
    hosted, status = cluster.spec.hosted, cluster.status.hosted
    if not (hosted and hosted.host_cluster and status and status.namespace):
        return await cloud_resources(tx, cluster.account_name, cluster.metadata.name)
    namespace = CloudResource(
        provider=cluster.spec.cloud_provider,
        region=hosted.host_cluster,
        type="namespace",
        id=status.namespace,
        account_name=cluster.account_name,
        cluster_id=cluster.id,
        cluster_name=cluster.metadata.name,
    )
    return [namespace]


async def _purge_now(processes: ProcessHost, cluster: BuiltCluster, store: Store) -> None:
    if cluster.runs_as_processes:
        # Nothing else would ever stop them. A failure to remove files does not block this.
        with suppress(Unavailable):
            await processes.remove(cluster.id)
    await purge(store, cluster)
