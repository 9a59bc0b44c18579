"""Exact counts, each cached until its version changes (see `count_versions`)."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import bson
from cachetools import LRUCache
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.read_concern import ReadConcern

from adapters.mongo.connection.client import settled
from adapters.mongo.lists.count_versions import COUNT_VERSIONS
from entities.base import Document

KEPT_COUNTS = 10_000


@dataclass(frozen=True)
class CountQuery:
    matches: Sequence[Document]
    """One for each list."""
    hint: str
    """The index for the first."""
    version: list[Document]
    """The stages that read the version."""


@dataclass(frozen=True, slots=True)
class _Counted:
    version: int
    totals: list[int]


class Counts:
    """A count's key is its whole query, which holds the account and the rest of the scope."""

    def __init__(self) -> None:
        self._kept: LRUCache[bytes, asyncio.Task[_Counted]] = LRUCache(KEPT_COUNTS)

    async def totals(
        self, collection: AsyncCollection[Document], query: CountQuery, version: int, limit_ms: int
    ) -> list[int]:
        """`version` is the one that the caller has just read."""
        key = hashlib.sha256(bson.encode({collection.name: query.matches})).digest()
        if earlier := self._kept.get(key):
            counted = await asyncio.shield(earlier)
            if counted.version == version:
                return counted.totals
        # One that began during that wait is as fresh as a new one would be.
        counting = self._kept.get(key)
        if counting is None or counting is earlier:
            counting = self._kept[key] = asyncio.create_task(_count(collection, query, limit_ms))
            counting.add_done_callback(partial(self._forget_failure, key))
        return (await asyncio.shield(counting)).totals

    def _forget_failure(self, key: bytes, counting: asyncio.Task[_Counted]) -> None:
        if (counting.cancelled() or counting.exception()) and self._kept.get(key) is counting:
            del self._kept[key]


async def _count(
    collection: AsyncCollection[Document], query: CountQuery, limit_ms: int
) -> _Counted:
    """The totals and their version come from one snapshot, whatever is written meanwhile."""
    parts: list[list[Document]] = [
        [{"$match": match}, {"$count": str(place)}] for place, match in enumerate(query.matches)
    ]
    first, *others = parts
    pipeline: list[Document] = [
        *first,
        *({"$unionWith": {"coll": collection.name, "pipeline": each}} for each in others),
        {"$unionWith": {"coll": COUNT_VERSIONS, "pipeline": query.version}},
    ]
    snapshot = collection.with_options(read_concern=ReadConcern("snapshot"))
    cursor = await settled(snapshot.aggregate(pipeline, hint=query.hint, maxTimeMS=limit_ms))
    found = {name: value for row in await cursor.to_list(None) for name, value in row.items()}
    totals = [found.get(str(place), 0) for place in range(len(query.matches))]
    return _Counted(found.get("version", 0), totals)
