"""Every record of a kind, in all accounts, without holding them all in memory. For migrations."""

from collections.abc import AsyncIterator
from typing import Any

from adapters.mongo.failures import translated
from adapters.mongo.queries import mongo_query
from adapters.mongo.store import Store
from entities.base import Document
from entities.records.kind import Kind


async def in_batches(store: Store, kind: Kind[Any], size: int) -> AsyncIterator[list[Document]]:
    """By `_id`, the only index that a restored database has before its migrations."""
    after = ""
    while True:
        with translated():
            cursor = store.collection(kind).find(
                mongo_query(kind.subset) | {"_id": {"$gt": after}}, sort=[("_id", 1)], limit=size
            )
            batch = await cursor.to_list(None)
        if not batch:
            return
        after = batch[-1]["_id"]
        yield batch
