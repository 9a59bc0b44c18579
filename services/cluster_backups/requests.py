"""Asking for a cluster's backup."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import BUILT_CLUSTERS, BuiltCluster
from entities.cluster_backups.backup import (
    CLUSTER_BACKUPS,
    BackupReason,
    BackupState,
    ClusterBackup,
    backups_of,
    new_backup_name,
)
from entities.cluster_backups.schedule import NO_ETCD, BackupSummary, has_etcd
from entities.errors import Conflict, Unsupported
from entities.records.kind import NAME
from entities.records.record import SYSTEM, CreatedOrUpdatedBy, Metadata
from services.cluster_backups.buckets import bucket_of
from services.clusters.membership import hold_cluster
from services.records import records

_SUMMARY = [field.alias or name for name, field in BackupSummary.model_fields.items()]


def new_backup(
    cluster: BuiltCluster,
    reason: BackupReason,
    key: str | None = None,
    author: CreatedOrUpdatedBy = SYSTEM,
) -> ClusterBackup:
    """Once it is stored, its reconciler takes it."""
    name = new_backup_name(cluster.metadata.name)
    envelope = records.envelope_in(cluster, name, author)
    backup = ClusterBackup(**envelope, metadata=Metadata(name=name), reason=reason, key=key)
    if bucket := bucket_of(cluster):
        backup.bucket, backup.location = bucket, f"{bucket.name}/{backup.folder_in(bucket)}"
    return backup


async def summaries(store: Store, cluster: BuiltCluster) -> list[BackupSummary]:
    """Newest first."""
    backups = store.records(CLUSTER_BACKUPS, cluster.account_name)
    found = await backups.documents(backups_of(cluster.metadata.name, cluster.id), _SUMMARY)
    return sorted(map(BackupSummary.model_validate, found), key=lambda it: it.id, reverse=True)


async def back_up(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.BACK_UP_CLUSTER, name)

    async def request(tx: Store) -> Document:
        await hold_cluster(tx, caller, name)
        cluster = await tx.records(BUILT_CLUSTERS, caller.scope).get({NAME: name})
        if cluster is None:
            raise Unsupported(
                f"The cluster {name!r} is attached, so the server has no keys to its etcd. Only "
                "managed and hosted clusters can be backed up."
            )
        await _require_possible(tx, cluster)
        backup = new_backup(cluster, BackupReason.REQUEST, author=caller.author)
        return await records.create(tx, caller, CLUSTER_BACKUPS, backup)

    return await store.transaction(request)


async def _require_possible(tx: Store, cluster: BuiltCluster) -> None:
    name = cluster.metadata.name
    if not has_etcd(cluster):
        raise Unsupported(NO_ETCD)
    if cluster.founded_at is None:
        raise Conflict(f"The cluster {name!r} has not come up yet. Wait until it is ready.")
    for each in await summaries(tx, cluster):
        if (each.reason, each.state) == (BackupReason.REQUEST, BackupState.PENDING):
            raise Conflict(
                f"A requested backup of the cluster {name!r} is being taken. Wait until it ends."
            )
