"""Values that are worked out from records, and cached until those records change.

Their versions are the stamps of `lists/counts.py`, which move with each commit on any replica. A
caller reads the version first, so a value is never older than the version that it is kept under.
"""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sized
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from cachetools import LRUCache

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.lists.counts import COUNT_VERSIONS, version_stages
from entities.base import Document
from entities.records.kind import Kind

if TYPE_CHECKING:
    from adapters.mongo.store import Store

S = TypeVar("S", bound=Sized)

_KEPT_ITEMS = 250_000
_ITEMS_FOR_A_KEY = 10


async def versions(
    store: "Store", account: str, paths: Mapping[Kind[Any], Iterable[str]]
) -> list[object]:
    """For each kind, something that changes whenever its records do at those paths."""
    if store.session:
        # A transaction's own writes are stamped only as it commits.
        return [object() for _ in paths]
    first, *others = (
        [*version_stages(kind, account, read), {"$set": {"_id": kind.collection}}]
        for kind, read in paths.items()
    )
    unions: list[Document] = [
        {"$unionWith": {"coll": COUNT_VERSIONS, "pipeline": each}} for each in others
    ]
    with translated():
        cursor = await settled(store.database[COUNT_VERSIONS].aggregate([*first, *unions]))
        found = {row["_id"]: row["version"] for row in await cursor.to_list(None)}
    return [found.get(kind.collection, 0) for kind in paths]


class Derived:
    def __init__(self) -> None:
        self._kept: LRUCache[Hashable, tuple[object, Sized]] = LRUCache(
            _KEPT_ITEMS, getsizeof=lambda entry: len(entry[1]) + _ITEMS_FOR_A_KEY
        )

    async def get(self, key: Hashable, version: object, work_out: Callable[[], Awaitable[S]]) -> S:
        """Callers share the value, so none may alter it."""
        if (kept := self._kept.get(key)) and kept[0] == version:
            return cast("S", kept[1])
        value = await work_out()
        if kept and kept[1] == value:
            # Other caches that have it in their keys then compare it by identity.
            value = kept[1]
        with suppress(ValueError):  # It is larger than the whole cache.
            self._kept[key] = version, value
        return value
