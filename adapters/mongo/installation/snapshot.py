"""Whole collections as BSON: read as they were at one moment, and written back."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from typing import cast

from bson import decode_all
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS
from pymongo.errors import OperationFailure

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.installation.identity import INSTALLATION
from adapters.mongo.installation.key_holders import KEY_HOLDERS
from adapters.mongo.lists.counts import COUNT_VERSIONS
from adapters.mongo.reconciling.leases import LEASES
from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import LOCKS
from entities.access.session import SESSIONS, SIGN_IN_LINKS
from entities.agents.agent import AGENT_CONNECTIONS
from entities.errors import StartupError

_TRANSIENT = {
    LEASES,
    LOCKS,
    KEY_HOLDERS,
    COUNT_VERSIONS,
    AGENT_CONNECTIONS.collection,
    # Or a restore would undo a sign-out, and make a used link work again.
    SESSIONS.collection,
    SIGN_IN_LINKS.collection,
}
_BATCH = 100
"""Each of Motor's threads holds on to the memory of the largest batch that it has read."""
_PIECE_BYTES = 1024 * 1024
"""Writing a piece back takes many times its size in memory."""
_SNAPSHOT_TOO_OLD, _SNAPSHOT_UNAVAILABLE = 239, 246


@asynccontextmanager
async def snapshot(store: Store) -> AsyncIterator[Store]:
    """A store whose reads all see one point in time. It blocks no writer."""
    try:
        async with await settled(store.database.client.start_session(snapshot=True)) as session:
            yield Store(store.database, session)
    except OperationFailure as error:
        if error.code == _SNAPSHOT_TOO_OLD:
            raise StartupError(
                "The backup took longer than MongoDB keeps a snapshot, so nothing was saved. Write "
                "it to a faster disk, or raise mongod's minSnapshotHistoryWindowInSeconds, which "
                "is 300 by default."
            ) from None
        if error.code == _SNAPSHOT_UNAVAILABLE:
            raise StartupError(
                "A collection or an index changed during the backup, so nothing was saved. Run "
                "it again."
            ) from None
        raise


async def lasting_collections(store: Store) -> list[str]:
    """Includes unknown collections, but not the installation, which a restore writes last."""
    with translated():
        names = await store.database.list_collection_names(filter={"type": "collection"})
    left_out = {*_TRANSIENT, INSTALLATION}
    return sorted(n for n in names if n not in left_out and not n.startswith("system."))


async def read_batches(store: Store, collection: str) -> AsyncIterator[tuple[bytes, int]]:
    """Whole documents, about a mebibyte at a time, and how many they are."""
    with translated():
        cursor = store.database[collection].find_raw_batches(
            batch_size=_BATCH, session=store.session
        )
        async for batch in cursor:
            for piece in _pieces(cast(bytes, batch)):
                yield piece


async def write_batch(store: Store, collection: str, batch: bytes) -> None:
    with translated():
        await store.database[collection].insert_many(decode_all(batch, DEFAULT_RAW_BSON_OPTIONS))


async def with_documents(store: Store, collections: Iterable[str]) -> list[str]:
    with translated():
        return [name for name in collections if await store.database[name].find_one({}, ["_id"])]


async def drop(store: Store, collections: Iterable[str]) -> None:
    with translated():
        for name in collections:
            await store.database.drop_collection(name)


def _pieces(batch: bytes) -> Iterator[tuple[bytes, int]]:
    start = end = count = 0
    while end < len(batch):
        # A BSON document begins with its length.
        end, count = end + int.from_bytes(batch[end : end + 4], "little"), count + 1
        if end - start >= _PIECE_BYTES or end == len(batch):
            yield batch[start:end], count
            start, count = end, 0
