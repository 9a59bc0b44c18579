"""Removing backups, and keeping those of a deleted cluster for a while."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.built_clusters.cluster import BuiltCluster
from entities.cluster_backups.backup import CLUSTER_BACKUPS, BackupState, backups_of
from entities.cluster_backups.schedule import policy_of
from entities.clusters.cluster import CLUSTERS
from entities.errors import Conflict, NotFound
from entities.records.conditions import Below, Not
from entities.records.kind import NAME
from entities.records.record import SYSTEM
from services.records import records

_AT_ONCE = 200


async def retire_backups(tx: Store, account: str, where: Document) -> None:
    """Their reconciler removes the chunks, and then the records."""
    backups = tx.records(CLUSTER_BACKUPS, account)
    for each in await backups.all(where | {"markedForDeletion": False}, _AT_ONCE):
        marked = each.model_copy(update={"marked_for_deletion": True})
        await backups.save(each, marked.revised(SYSTEM))


async def retire_expired_backups(store: Store, account: str) -> None:
    expired = {"expiresAt": Below(now()), "markedForDeletion": False}
    if await store.records(CLUSTER_BACKUPS, account).documents(expired, ["_id"], limit=1):
        await store.transaction(lambda tx: retire_backups(tx, account, expired))


async def outlive_cluster(tx: Store, cluster: BuiltCluster) -> None:
    """In the transaction that removes the cluster. What cannot be restored goes with it."""
    account, period = cluster.account_name, policy_of(cluster).after_deletion
    where, moment = backups_of(cluster.metadata.name, cluster.id), now()
    for state in (BackupState.PENDING, BackupState.FAILED):
        await retire_backups(tx, account, where | {"state": state})
    await _change(tx, account, where, {"cluster_deleted_at": moment, "expires_at": moment + period})


async def hand_to_revived(tx: Store, old_id: str, cluster: BuiltCluster) -> None:
    """Make a deleted cluster's backups those of the cluster that was revived from one."""
    name = cluster.metadata.name
    change = {"cluster_id": cluster.id, "cluster_deleted_at": None, "expires_at": None}
    await _change(tx, cluster.account_name, backups_of(name, old_id), change)


async def _change(tx: Store, account: str, where: Document, change: Document) -> None:
    backups = tx.records(CLUSTER_BACKUPS, account)
    for each in await backups.all(where):
        changed = each.model_copy(update=change)
        # Only a new version stops a running reconciler from writing its own copy back.
        await backups.save(each, changed if each.is_settled else changed.revised(SYSTEM))


async def purge_backups(store: Store, caller: Caller, name: str, cluster_id: str | None) -> int:
    caller.require(Action.PURGE_BACKUPS)
    where = {"clusterName": name, "clusterDeletedAt": Not(None), "markedForDeletion": False}
    if cluster_id is not None:
        where["clusterId"] = cluster_id

    async def purge(tx: Store) -> int:
        found = await tx.records(CLUSTER_BACKUPS, caller.scope).all(where)
        for each in found:
            await records.mark_for_deletion(tx, caller, CLUSTER_BACKUPS, each)
        if found:
            return len(found)
        existing = {NAME: name} | ({} if cluster_id is None else {"_id": cluster_id})
        if await tx.records(CLUSTERS, caller.scope).documents(existing, ["_id"]):
            raise Conflict(
                f"The cluster {name!r} exists, and only a deleted cluster's backups can be purged. "
                "Lower spec.backups.keep to keep fewer."
            )
        that_id = "" if cluster_id is None else f" with the id {cluster_id!r}"
        raise NotFound(f"There are no backups of a deleted cluster {name!r}{that_id}.")

    return await store.transaction(purge)
