"""Takes a backup's snapshot, and saves the cluster's keys and spec with it."""

from contextlib import aclosing

from adapters.mongo.store import Store
from entities.base import Document, Long, now
from entities.built_clusters.cluster import BUILT_CLUSTERS, BuiltCluster
from entities.cluster_backups.backup import (
    BackupError,
    BackupSecrets,
    ClusterBackup,
    StoredSnapshot,
)
from entities.cluster_backups.chunks import new_chunk_key
from entities.node_pools.pool import NODE_POOLS
from services.built_clusters.pki import pki_of
from services.cluster_backups.etcd_access import current_member
from services.cluster_backups.storage import BackupStorage
from services.clusters.credentials import ClusterConnector
from services.reconcilers.runtime.job import Job

_MOST_ATTEMPTS = 3


async def take(
    connector: ClusterConnector, storage: BackupStorage, job: Job[ClusterBackup]
) -> None:
    """Starts again from nothing after a crash."""
    backup, keys = job.record, connector.keys
    if backup.attempts >= _MOST_ATTEMPTS:
        raise BackupError("INTERRUPTED", f"It was interrupted {_MOST_ATTEMPTS} times.")
    backup.attempts += 1
    await job.publish()
    cluster = await _save_cluster(connector.store, backup)
    if backup.snapshot:
        await (await storage.chunks_of(backup)).delete_all()
    async with current_member(connector, cluster) as etcd:
        taken_at, status = now(), await etcd.status()
        secrets = BackupSecrets(chunk_key=new_chunk_key(), pki=pki_of(keys, cluster))
        backup.sealed, backup.snapshot = keys.seal(backup, secrets), StoredSnapshot()
        await job.publish()
        async with aclosing(etcd.snapshot()) as parts:
            await storage.write(backup, parts)
    await storage.verify(backup)
    backup.taken_at, backup.etcd_version = taken_at, status.version
    backup.etcd_revision = Long(status.revision)


async def _save_cluster(store: Store, backup: ClusterBackup) -> BuiltCluster:
    account = backup.account_name
    found = await store.records(BUILT_CLUSTERS, account).documents({"_id": backup.cluster_id})
    if not found:
        raise BackupError("NOT_FOUND", "Its cluster was deleted first.")
    cluster = BuiltCluster.model_validate(found[0])
    where = cluster.contents() | {"markedForDeletion": False}
    pools = await store.records(NODE_POOLS, account).documents(where)
    hosted = cluster.status.hosted
    backup.saved_cluster = _saved(found[0]) | {
        "status": {"hosted": hosted.document()} if hosted else {}
    }
    backup.saved_pools = list(map(_saved, pools))
    backup.cluster_uid = cluster.cluster_uid
    backup.kubernetes_version = cluster.kubernetes_version or cluster.spec.version
    return cluster


def _saved(record: Document) -> Document:
    """A sealed value here would be missed by a key rotation."""
    left_out = ("_id", "revision", "status", "syncStatus", "markedForDeletion")
    return {k: v for k, v in record.items() if k not in left_out and not k.startswith("sealed")}
