"""The chunks of clusters' backups in a backup of the database.

They can be most of it, and MongoDB keeps a snapshot for only five minutes. But they never change,
so they are copied outside the snapshot: before it, and afterwards those of backups that are newer.
"""

from adapters.backup_file import BackupWriter
from adapters.mongo.backup_chunks import BACKUP_CHUNKS, chunk_counts, delete_chunks, raw_chunks
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.cluster_backups.backup import CLUSTER_BACKUPS, IN_DATABASE, BackupState
from entities.records.conditions import In

_GOOD = {
    "state": In([each for each in BackupState if each.is_good]),
    "location": IN_DATABASE,
    "markedForDeletion": False,
}
_LOST = "It was removed while the database was being backed up."


async def good_backups(store: Store) -> list[Document]:
    return await store.across_accounts(CLUSTER_BACKUPS, _GOOD, ("accountName", "snapshot"))


class ChunkCopier:
    def __init__(self, store: Store, writer: BackupWriter) -> None:
        self._store, self._writer = store, writer
        self._copied: set[str] = set()
        self.count = 0

    async def copy(self, backups: list[Document]) -> None:
        for backup_id in sorted({each["_id"] for each in backups} - self._copied):
            self._copied.add(backup_id)
            async for chunk in raw_chunks(self._store, backup_id):
                self._writer.add(BACKUP_CHUNKS, chunk, is_compressible=False)
                self.count += 1


async def match_chunks_to_backups(store: Store) -> None:
    """After a restore. Retention may have removed a backup between the snapshot and its copy."""
    counts = await chunk_counts(store)
    for each in await good_backups(store):
        if counts.get(each["_id"], 0) >= value_at(each, "snapshot.chunks"):
            counts.pop(each["_id"], None)
        else:
            lost = {"state": BackupState.FAILED, "message": _LOST, "status.isReady": False}
            await store.records(CLUSTER_BACKUPS, each["accountName"]).set(
                {"_id": each["_id"]}, lost
            )
    for unused in counts:
        await delete_chunks(store, unused)
