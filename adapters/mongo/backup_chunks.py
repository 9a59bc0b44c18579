"""Chunks of clusters' backups in the database. A chunk never changes once it is written."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS
from pymongo.errors import OperationFailure

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.store import Store
from entities.base import Document
from entities.cluster_backups.backup import BackupError

BACKUP_CHUNKS = "cluster_backup_chunks"
SPARE_DISK_BYTES = 2**30
"""Of the database's disk. With less, a backup could stop every other write."""
_CHECK_EVERY_BYTES = 16 * 2**20
"""Backups that are written at the same time can each exceed the limit by this much."""
_NO_COLLECTION = 26
_ADVICE = "Purge deleted clusters' backups, or name a bucket"


class Room(NamedTuple):
    """In bytes."""

    own: int
    """For the backup that is being written."""
    total: int
    """For the chunks of all accounts together, meanwhile."""


@dataclass
class DatabaseChunks:
    store: Store
    backup_id: str
    find_room: Callable[[], Awaitable[Room]]
    _room: Room | None = None
    _written: int = 0
    _unchecked_room: int = 0

    async def put(self, name: str, data: bytes) -> None:
        if len(data) > self._unchecked_room:
            self._unchecked_room = min(await self._room_for(len(data)), _CHECK_EVERY_BYTES)
        self._unchecked_room -= len(data)
        self._written += len(data)
        with translated():
            await self.store.database[BACKUP_CHUNKS].replace_one(
                {"_id": f"{self.backup_id}/{name}"}, {"data": data}, upsert=True
            )

    async def get(self, name: str) -> bytes | None:
        with translated():
            chunks = self.store.database[BACKUP_CHUNKS]
            found = await chunks.find_one({"_id": f"{self.backup_id}/{name}"})
        return found["data"] if found else None

    async def delete_all(self) -> None:
        await delete_chunks(self.store, self.backup_id)

    async def _room_for(self, size: int) -> int:
        """What is left under the limit, if that is at least `size`."""
        own, total = self._room = self._room or await self.find_room()
        if (room := min(own - self._written, total - await stored_bytes(self.store))) < size:
            raise BackupError(
                "NO_SPACE",
                "It does not fit in the account's room for backups in the database. "
                f"{_ADVICE}; or an operator can raise FLEETGRAPH_MAX_CLUSTER_BACKUP_BYTES.",
            )
        if (free := await _free_disk_bytes(self.store)) is not None and free < SPARE_DISK_BYTES:
            raise BackupError(
                "NO_SPACE", f"The database's disk has less than 1 GiB free. {_ADVICE}."
            )
        return room


async def stored_bytes(store: Store) -> int:
    pipeline: list[Document] = [
        {"$collStats": {"storageStats": {}}},
        {"$project": {"size": "$storageStats.size"}},
    ]
    try:
        with translated():
            cursor = await settled(store.database[BACKUP_CHUNKS].aggregate(pipeline))
            return sum(int(each["size"]) for each in await cursor.to_list(None))
    except OperationFailure as error:
        if error.code != _NO_COLLECTION:
            raise
        return 0


async def _free_disk_bytes(store: Store) -> int | None:
    """None where MongoDB does not tell, as some hosted ones do not."""
    with translated():
        stats = await store.database.command("dbStats")
    total, used = stats.get("fsTotalSize"), stats.get("fsUsedSize")
    return int(total - used) if total and used else None


async def delete_chunks(store: Store, backup_id: str) -> None:
    with translated():
        await store.database[BACKUP_CHUNKS].delete_many(_of_backup(backup_id))


async def raw_chunks(store: Store, backup_id: str) -> AsyncIterator[bytes]:
    """Whole documents as BSON, one at a time."""
    chunks = store.database[BACKUP_CHUNKS].with_options(DEFAULT_RAW_BSON_OPTIONS)
    with translated():
        async for each in chunks.find(_of_backup(backup_id), batch_size=2):
            yield bytes(each.raw)


async def chunk_counts(store: Store) -> Counter[str]:
    """By backup. It reads only the index."""
    with translated():
        ids = store.database[BACKUP_CHUNKS].find({}, ["_id"], hint="_id_")
        return Counter([each["_id"].partition("/")[0] async for each in ids])


def _of_backup(backup_id: str) -> Document:
    # `0` is the character after `/`.
    return {"_id": {"$gt": f"{backup_id}/", "$lt": f"{backup_id}0"}}
