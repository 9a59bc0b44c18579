"""Asking for a managed cluster's deletion, or forgetting it and what it leaves behind."""

from adapters.mongo.leases import revoke
from adapters.mongo.store import Store
from entities.access import Caller, Role
from entities.audit import AUDIT, AuditAction, AuditEntry
from entities.base import value_at
from entities.cloud import CloudResource
from entities.errors import Conflict, InUse
from entities.kind import NAME
from entities.managed_cluster import MANAGED_CLUSTERS, Cluster, ClusterPhase
from entities.node_pool import NODE_POOLS
from entities.site import SITES
from services import records
from services.clusters import purge
from services.reconcilers.job import lease_key


async def delete_cluster(
    store: Store, caller: Caller, name: str, *, cascade: bool, force: bool
) -> bool:
    caller.require(Role.MEMBER)

    async def mark(tx: Store) -> Cluster | None:
        cluster = await tx.records(MANAGED_CLUSTERS, caller.account).get({NAME: name})
        if cluster and not cluster.marked_for_deletion:
            await _require_deletable(tx, cluster, cascade=cascade)
            cluster = await begin_deletion(tx, caller, cluster, "A deletion was requested.")
        if cluster and force and not cluster.forgotten:
            await _forget(tx, caller, cluster)
        return cluster

    if (marked := await store.transaction(mark)) and force:
        await store.once_committed(lambda outside: purge(outside, marked))
    return True


async def begin_deletion(tx: Store, caller: Caller, cluster: Cluster, reason: str) -> Cluster:
    """Also ends a pause, under which its machines and sites would stay."""
    marked = cluster.model_copy(update={"marked_for_deletion": True, "paused": False}, deep=True)
    marked = marked.revised(caller.author)
    marked.status.is_ready = False
    marked.status.enter(ClusterPhase.DELETING, reason)
    await tx.records(MANAGED_CLUSTERS, cluster.account_name).save(cluster, marked)
    await records.audit(tx, caller, AuditAction.DELETE, MANAGED_CLUSTERS, cluster.document())
    return marked


async def cloud_resources(store: Store, account: str, name: str) -> list[CloudResource]:
    """As its sites last saw them. Two regions of one project both show its global resources."""
    sites = await store.records(SITES, account).all({"clusterName": name})
    found = (each for site in sites for each in site.resources)
    return list({(e.provider, e.region, e.type, e.id): e for e in found}.values())


async def _require_deletable(tx: Store, cluster: Cluster, *, cascade: bool) -> None:
    name = cluster.metadata.name
    if cluster.deletion_protection:
        raise Conflict(
            f"The cluster {name!r} is protected. To delete it, first set deletionProtection: "
            "false with infra_updateCluster."
        )
    where = cluster.contents() | {"markedForDeletion": False}
    pools = await tx.records(NODE_POOLS, cluster.account_name).documents(where, [NAME])
    if pools and not cascade:
        names = ", ".join(sorted(repr(value_at(each, NAME)) for each in pools))
        raise InUse(
            f"The cluster {name!r} has the node pools {names}. Delete them first, or pass "
            "cascade: true."
        )


async def _forget(tx: Store, caller: Caller, cluster: Cluster) -> None:
    # Stops the mirror from writing behind the purge.
    await revoke(tx, lease_key(MANAGED_CLUSTERS, cluster.id))
    forgotten = cluster.model_copy(update={"forgotten": True}).revised(caller.author)
    await tx.records(MANAGED_CLUSTERS, cluster.account_name).save(cluster, forgotten)
    entry = AuditEntry(
        account_name=cluster.account_name,
        display_name=cluster.metadata.name,
        created_by=caller.author,
        action=AuditAction.FORGET,
        subject_kind=MANAGED_CLUSTERS.name,
        subject_id=cluster.id,
        request_id=caller.request_id,
        leftovers=await cloud_resources(tx, cluster.account_name, cluster.metadata.name),
    )
    await tx.records(AUDIT, cluster.account_name).insert(entry)
