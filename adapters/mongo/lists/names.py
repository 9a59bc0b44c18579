"""Finds one kind's records by a part of their names, from index keys alone.

MongoDB tests a regular expression on an index's keys only if no `$or` encloses it but the
outermost. So the query is one flat list of alternatives, which MongoDB merges.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

from pymongo.errors import ExecutionTimeout

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.lists.covering import covering_index
from adapters.mongo.lists.pages import TIME_LIMIT_MS
from adapters.mongo.queries import paths_in
from adapters.mongo.records import Records
from entities.base import Document, value_at
from entities.errors import LimitExceeded
from entities.search.by_name import Hit, Section


@dataclass(frozen=True)
class NameScan:
    records: Records[Any]
    section: Section
    place: Document
    text: str

    async def hits(
        self, start: Hit | None, end: Hit | None, limit: int, *, forward: bool
    ) -> list[Hit]:
        """The first from `start` to `end`, both included."""
        name, direction = self.records.kind.name_path, 1 if forward else -1
        low, high = (start, end) if forward else (end, start)
        ranges = [[*each] for each in product(_side(name, low, "$gt"), _side(name, high, "$lt"))]
        found = await self._aggregate(
            ranges,
            {"$sort": {name: direction, "_id": direction}},
            {"$limit": limit},
            {"$project": {name: True}},
        )
        return [Hit(self.section, value_at(each, name), each["_id"]) for each in found]

    async def total(self) -> int:
        return sum(each["total"] for each in await self._aggregate([[]], {"$count": "total"}))

    async def _aggregate(self, ranges: list[list[Document]], *stages: Document) -> list[Document]:
        kind, scopes = self.records.kind, self.records.alternatives(self.place)
        branches = [
            {"$and": [scope, *match, *filter(None, bounds)]}
            for scope, match, bounds in product(scopes, self._matches(), ranges)
        ]
        narrowed = [frozenset(paths_in(each)) for each in scopes]
        fixed = frozenset.intersection(*narrowed)
        fixed |= {kind.name_path} if self.section.is_exact else set()
        read = frozenset({"_id", *self.section.paths}).union(*narrowed)
        pipeline = [{"$match": {"$or": branches}}, *stages]
        hint = covering_index(kind, fixed, read, kind.name_path)
        with translated(), _within_time():
            cursor = await settled(
                self.records.collection.aggregate(pipeline, hint=hint, maxTimeMS=TIME_LIMIT_MS)
            )
            return await cursor.to_list(None)

    def _matches(self) -> list[list[Document]]:
        name, exact = self.records.kind.name_path, sorted({self.text, self.text.lower()})
        if self.section.is_exact:
            return [[{name: {"$in": exact}}]]
        contains = {"$regex": re.escape(self.text), "$options": "i"}
        return [[{name: {"$nin": exact}}, {path: contains}] for path in self.section.paths]


def _side(name: str, at: Hit | None, inward: str) -> list[Document]:
    """The ties are a range of their own, so that a long run of them is entered by id."""
    if at is None:
        return [{}]
    return [{name: at.name, "_id": {f"{inward}e": at.id}}, {name: {inward: at.name}}]


@contextmanager
def _within_time() -> Iterator[None]:
    try:
        yield
    except ExecutionTimeout:
        raise LimitExceeded(
            f"The search was cut off; it may take {TIME_LIMIT_MS // 1000} seconds for each kind. "
            "Narrow it with kinds, clusterName or namespace."
        ) from None
