"""Operations that back up and restore a cluster."""

from hashlib import sha256

from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS, BuiltCluster
from entities.cluster_backups.backup import (
    CLUSTER_BACKUPS,
    BackupReason,
    BackupSecrets,
    BackupState,
    StoredSnapshot,
)
from entities.cluster_backups.chunks import new_chunk_key
from entities.records.kind import NAME
from services.built_clusters.pki import pki_of
from services.cluster_backups.requests import new_backup
from services.reconcilers.cluster_backups.taking import _save_cluster
from tests.support.waiting import eventually

_FIELDS = """{
  id clusterUID endpoint spec { version } status { isReady phase reason checks }
  restore { state backupId version message undoBackupId }
}"""
RESTORE = f"""mutation ($name: String!, $backup: String, $destroy: Boolean, $skip: Boolean) {{
  infra_restoreCluster(
    name: $name, backupId: $backup, destroyVolumes: $destroy, skipBackup: $skip
  ) {_FIELDS}
}}"""
GET = f"query ($name: String!) {{ infra_getCluster(name: $name) {_FIELDS} }}"
_BACK_UP = "mutation ($name: String!) { infra_backUpCluster(name: $name) { metadata { name } } }"
_BACKUP = """query ($name: String!) {
  infra_getClusterBackup(name: $name) { id state message status { isReady } }
}"""


async def backed_up(api, name):
    """The id of a new backup, once nothing more is done to it."""
    asked = await api.one(_BACK_UP, name=name)

    async def probe():
        backup = await api.one(_BACKUP, name=asked["metadata"]["name"])
        if backup["state"] == "FAILED":
            raise RuntimeError(backup["message"])
        return backup["status"]["isReady"] and backup["id"]

    return await eventually(probe, 240)


async def stored_backup(backend, account, name, reason="SCHEDULE", version=None):
    """A good backup of a cluster that never ran. Only its snapshot's checksum is real."""
    store, keys = backend.store, backend.keys
    (found,) = await store.records(BUILT_CLUSTERS, account).documents({NAME: name})
    cluster = BuiltCluster.model_validate(found)
    backup = new_backup(cluster, BackupReason(reason))
    await _save_cluster(store, backup)
    secrets = BackupSecrets(chunk_key=new_chunk_key(), pki=pki_of(keys, cluster))
    backup.sealed, backup.snapshot = keys.seal(backup, secrets), StoredSnapshot()

    async def parts():
        yield b"objects" + sha256(b"objects").digest()

    await backend.backup_storage.write(backup, parts())
    backup.state, backup.taken_at, backup.etcd_revision = BackupState.PROVEN, now(), 500
    backup.status.is_ready = True
    backup.kubernetes_version = version or backup.kubernetes_version
    await store.transaction(lambda tx: tx.records(CLUSTER_BACKUPS, account).insert(backup))
    return backup


async def restore_ends(api, name, state="DONE", timeout=240):
    """The cluster, once its restore is in that state and, unless it failed, it is ready."""

    async def probe():
        cluster = await api.one(GET, name=name)
        if cluster["restore"]["state"] not in (state, "RUNNING"):
            raise RuntimeError(cluster["restore"])
        is_settled = cluster["status"]["isReady"] or state == "FAILED"
        assert cluster["restore"]["state"] == state, (cluster["restore"], cluster["status"])
        assert is_settled, cluster["status"]
        return cluster

    return await eventually(probe, timeout, interval=0.2)


async def damage(backend, account, backup_id):
    """Flips a bit in its first chunk."""
    backup = await backend.store.records(CLUSTER_BACKUPS, account).get({"_id": backup_id})
    chunks, name = await backend.backup_storage.chunks_of(backup), backup.snapshot.chunk_name(0)
    kept = {
        each: await chunks.get(each)
        for each in map(backup.snapshot.chunk_name, range(backup.snapshot.chunks))
    }
    kept[name] = kept[name][:-1] + bytes([kept[name][-1] ^ 1])
    await chunks.delete_all()
    for each, data in kept.items():
        await chunks.put(each, data)
