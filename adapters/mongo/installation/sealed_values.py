"""The sealed values at one place of the database, across all accounts."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import cast

from bson import decode_all
from pymongo import UpdateOne

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.records.record import Sealed
from entities.records.seals import SealedPlace

_BATCH = 200


@dataclass(frozen=True)
class SealedValue:
    record_id: str
    binding: str
    sealed: Sealed


async def sealed_values(
    store: Store, place: SealedPlace, *, not_under: str | None = None
) -> AsyncIterator[list[SealedValue]]:
    """In batches, which MongoDB ends at 16 MiB."""
    where = {f"{place.path}.keyId": {"$exists": True, "$ne": not_under}}
    fields = ["accountName", place.path]
    async for documents in _batches(store, place.collection, where, fields):
        yield [
            SealedValue(
                each["_id"],
                place.binding(each["accountName"], each["_id"]),
                Sealed.model_validate(value_at(each, place.path)),
            )
            for each in documents
        ]


async def keys_in_use(store: Store, place: SealedPlace) -> set[str]:
    pipeline = [{"$group": {"_id": f"${place.path}.keyId"}}]
    with translated():
        collection = store.database[place.collection]
        cursor = await settled(collection.aggregate(pipeline, session=store.session))
        return {each["_id"] for each in await cursor.to_list(None) if each["_id"]}


async def swap_seals(
    store: Store, place: SealedPlace, swaps: Sequence[tuple[SealedValue, Sealed]]
) -> int:
    """Replace each value that is still as it was read, and count those.

    The parts are written one by one: a write of a whole `sealed` announces new credentials.
    """
    writes = [
        UpdateOne(
            {"_id": old.record_id, f"{place.path}.data": old.sealed.data},
            {
                "$set": {f"{place.path}.{key}": part for key, part in new.document().items()},
                "$inc": {"revision": 1},
            },
        )
        for old, new in swaps
    ]
    if not writes:
        return 0
    with translated():
        result = await store.database[place.collection].bulk_write(writes, ordered=False)

    async def stamp(tx: Store) -> None:
        """Or the proxy would keep a cluster's credentials under a key that may be removed."""
        tx.stamps.add_for_access(place.collection)

    await store.transaction(stamp)
    return result.modified_count


async def _batches(
    store: Store, collection: str, where: Document, fields: list[str]
) -> AsyncIterator[list[Document]]:
    options = store.database.codec_options
    with translated():
        cursor = store.database[collection].find_raw_batches(where, fields, batch_size=_BATCH)
        async for batch in cursor:
            yield decode_all(cast(bytes, batch), options)
