"""Backups that no cluster was needed for."""

import hashlib
from contextlib import contextmanager

from entities.base import now
from entities.built_clusters.pki import ClusterPki
from entities.cluster_backups.backup import (
    CLUSTER_BACKUPS,
    BackupReason,
    BackupSecrets,
    BackupState,
    ClusterBackup,
    StoredSnapshot,
    new_backup_name,
)
from entities.cluster_backups.chunks import new_chunk_key
from entities.records.record import SYSTEM, Metadata

_PART_BYTES = 2**15


def as_etcd_sends(database):
    return database + hashlib.sha256(database).digest()


async def in_parts(snapshot):
    for start in range(0, len(snapshot), _PART_BYTES):
        yield snapshot[start : start + _PART_BYTES]


def empty_backup(keys, account, name=None, **fields):
    name = name or new_backup_name("gone")
    defaults = {"cluster_name": "gone", "cluster_id": "its-id", "reason": BackupReason.SCHEDULE}
    defaults["state"] = BackupState.VERIFIED
    backup = ClusterBackup(
        account_name=account,
        display_name=name,
        created_by=SYSTEM,
        metadata=Metadata(name=name),
        snapshot=StoredSnapshot(),
        taken_at=now(),
        etcd_version="3.4.16",
        **defaults | fields,
    )
    backup.status.is_ready = True
    secrets = BackupSecrets(chunk_key=new_chunk_key(), pki=ClusterPki.generate())
    backup.sealed = keys.seal(backup, secrets)
    return backup


async def stored_backup(backend, account, database=b"etcd's file", **fields):
    backup = empty_backup(backend.keys, account, **fields)
    await backend.backup_storage.write(backup, in_parts(as_etcd_sends(database)))
    await backend.store.records(CLUSTER_BACKUPS, account).insert(backup)
    return backup


@contextmanager
def limited_to(backend, max_bytes):
    """As if the running server had been started with this limit."""
    storage, before = backend.backup_storage, backend.backup_storage.max_database_bytes
    object.__setattr__(storage, "max_database_bytes", max_bytes)
    try:
        yield
    finally:
        object.__setattr__(storage, "max_database_bytes", before)
