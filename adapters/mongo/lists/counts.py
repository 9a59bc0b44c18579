"""Exact counts, each cached until its version changes.

A transaction puts a new random stamp on each top-level field that it wrote, as its last write. The
version of a count is the sum of the stamps on what it reads. So it moves with the commit itself,
for every replica, and unlike a counter it does not come round again after a restore or a rollback.

Two transactions that stamp one document conflict. Each account and collection therefore has many
stripes, and the transactions of a process keep to different ones.

One more stamp, the access version, covers every record that decides who may reach which cluster.
It spans accounts, as operators' tokens and cut-offs do.
"""

import asyncio
import hashlib
import random
import secrets
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import bson
from cachetools import LRUCache
from pymongo import UpdateOne
from pymongo.asynchronous.client_session import AsyncClientSession
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.read_concern import ReadConcern

from adapters.mongo.connection.client import Database, settled
from adapters.mongo.failures import Contended, translated
from entities.access.accounts import ACCOUNTS, TOKENS
from entities.access.cut_offs import CUT_OFFS
from entities.access.grants import GRANTS
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.records.kind import Kind

KEPT_COUNTS = 10_000
COUNT_VERSIONS = "editions"
MEMBERS = "_members"
"""Stamped when a record is created or deleted, or its key changes."""
CONTENTS = "_contents"
"""Stamped when any field outside the key may have changed."""
NOTES = "reconcilerNotes"
"""Saved beside a record, and never listed."""

_STRIPES = 128
_STAMP_BITS = 48  # Their sums fit 64 bits.
_ACCESS = "_access/"
_DECIDE_ACCESS = frozenset(
    kind.collection for kind in (ACCOUNTS, CLUSTERS, CUT_OFFS, GRANTS, KUBECONFIGS, TOKENS)
)


def stamps_for_writing(kind: Kind[Any], paths: Iterable[str]) -> set[str]:
    """None for a kind of which nothing is cached, and for a write of heartbeat fields only."""
    is_cached = kind.orders or kind.collection in _DECIDE_ACCESS
    fields = {path.partition(".")[0] for path in paths} if is_cached else set()
    return fields - kind.heartbeats - {NOTES}


def version_stages(kind: Kind[Any], account: str, paths: Iterable[str]) -> list[Document]:
    """Give the `version` of a query that reads `paths`, unless nothing was ever stamped."""
    constant = {"accountName", "_id", *kind.key}
    fields = {path.partition(".")[0] for path in paths if path not in constant}
    assert fields.isdisjoint(kind.heartbeats), "a list cannot be filtered by what is never stamped"
    stamps = [MEMBERS, CONTENTS, *sorted(fields)] if fields else [MEMBERS]
    return [
        {"$match": _stripes_of(_prefix(kind, account))},
        {"$group": {"_id": None, "version": {"$sum": {"$sum": [f"${each}" for each in stamps]}}}},
    ]


async def access_version(database: Database) -> object:
    """It is summed here, since a `find` costs half of what an aggregation does."""
    with translated():
        stripes = database[COUNT_VERSIONS].find(_stripes_of(_ACCESS), batch_size=_STRIPES + 1)
        return sum(each[CONTENTS] for each in await stripes.to_list(None))


class Stripes:
    """The pool of stripes that no transaction of this process is using."""

    def __init__(self) -> None:
        self._free = deque(random.sample(range(_STRIPES), _STRIPES))

    @contextmanager
    def one(self) -> Iterator[int]:
        """Held for a whole transaction, which conflicts with any commit after its first read."""
        if not self._free:
            yield random.randrange(_STRIPES)
            return
        # Reusing the latest keeps the documents few. One that another replica may use goes last.
        stripe, give_back = self._free.pop(), self._free.append
        try:
            yield stripe
        except Contended:
            give_back = self._free.appendleft
            raise
        finally:
            give_back(stripe)


class Stamps:
    """What one transaction has to stamp."""

    def __init__(self) -> None:
        self._due: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, kind: Kind[Any], account: str, stamps: set[str]) -> None:
        if stamps:
            self._due[_prefix(kind, account)] |= stamps
            self.add_for_access(kind.collection)

    def add_for_access(self, collection: str) -> None:
        if collection in _DECIDE_ACCESS:
            self._due[_ACCESS] = {CONTENTS}

    async def write(self, database: Database, session: AsyncClientSession, stripe: int) -> None:
        if self._due:
            stamp = secrets.randbits(_STAMP_BITS)
            writes = [
                UpdateOne(
                    {"_id": f"{prefix}{stripe}"}, {"$set": dict.fromkeys(due, stamp)}, upsert=True
                )
                for prefix, due in self._due.items()
            ]
            await database[COUNT_VERSIONS].bulk_write(writes, session=session)


def _prefix(kind: Kind[Any], account: str) -> str:
    return f"{account}/{kind.collection}/"


def _stripes_of(prefix: str) -> Document:
    return {"_id": {"$gt": prefix, "$lt": f"{prefix}~"}}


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
        # A count that began during that wait is as fresh as a new one.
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
