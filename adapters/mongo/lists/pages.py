"""Reads the same page of any number of lists in one round trip, joined with `$unionWith`.

A scan includes its cursors' own records, which show that something lies beyond them. It takes
another query only when such a record is missing, or when a total is neither evident nor known.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import bson
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.errors import OperationFailure

from adapters.mongo.connection.client import settled
from adapters.mongo.lists.counts import COUNT_VERSIONS, CountQuery, Counts, version_stages
from adapters.mongo.lists.filters import explained, filters_of
from adapters.mongo.lists.scans import best_index, hinted_scan, matching, sorting, unhinted_scan
from adapters.mongo.queries import paths_in
from entities.base import Document
from entities.errors import LimitExceeded
from entities.records.kind import Kind
from entities.records.paging import Page, Position, Window
from entities.records.search import Search

# Atlas's shared tiers allow 50 stages. The first page takes four, and each further page and the
# count's version take one.
_PAGES_AT_ONCE = 46
# A command may have 16 MB.
_FILTER_BYTES_AT_ONCE = 2 * 2**20
TIME_LIMIT_MS = 5_000
_PART = "_part"
_VERSION = -1
_ONE_BATCH = 100_000
Consumer = Callable[[Document], None]
"""Takes a record, whose times are in UTC but may not say so."""


@dataclass(frozen=True)
class PageQuery:
    where: Document
    window: Window


def pages_at_once(search: Search | None) -> int:
    """Every page repeats the filters."""
    if search is None:
        return _PAGES_AT_ONCE
    size = len(bson.encode({"filters": [each.clause for each in filters_of(search)]}))
    if size > _FILTER_BYTES_AT_ONCE:
        raise LimitExceeded(f"The filters may hold {_FILTER_BYTES_AT_ONCE // 2**20} MiB of values.")
    return min(_PAGES_AT_ONCE, _FILTER_BYTES_AT_ONCE // size)


class PageReader:
    def __init__(
        self,
        collection: AsyncCollection[Document],
        kind: Kind[Any],
        search: Search | None,
        projection: Document,
        consume: Consumer | None = None,
    ) -> None:
        self._collection, self._kind, self._search = collection, kind, search
        self.filters, self._projection = filters_of(search), projection
        self._consume = consume

    async def read(self, queries: Sequence[PageQuery], counts: Counts | None) -> list[Page]:
        """With `counts`, the pages have totals. A cursor belongs to one list, so it comes alone."""
        try:
            if counts is None:
                found = await self._scan(queries, None)
                return [await self._page(each, found[at]) for at, each in enumerate(queries)]
            return await self._counted(queries, counts)
        except OperationFailure as error:
            if refusal := await explained(error, self._collection, self._search, TIME_LIMIT_MS):
                raise refusal from None
            raise

    async def _counted(self, queries: Sequence[PageQuery], counts: Counts) -> list[Page]:
        kind, filters, where = self._kind, self.filters, queries[0].where
        paths = [*paths_in(where), *(each.path for each in filters)]
        stages = version_stages(kind, where["accountName"], paths)
        found = await self._scan(queries, stages)
        pages = [await self._page(each, found[at]) for at, each in enumerate(queries)]
        totals = [len(page.documents) for page in pages]
        if unknown := [at for at, each in enumerate(queries) if not _is_whole(each, pages[at])]:
            matches = [matching(queries[at].where, filters) for at in unknown]
            hint, _ = best_index(kind, kind.orders["_id"], where, filters)
            version = sum(each["version"] for each in found[_VERSION])
            query = CountQuery(matches, hint, stages)
            counted = await counts.totals(self._collection, query, version, TIME_LIMIT_MS)
            for at, total in zip(unknown, counted, strict=True):
                totals[at] = total
        return [replace(page, total=total) for page, total in zip(pages, totals, strict=True)]

    async def _scan(
        self, queries: Sequence[PageQuery], version: list[Document] | None
    ) -> dict[int, list[Document]]:
        """The records of each query, by its place, in the order in which they were met."""
        where, window = queries[0].where, queries[0].window
        order, filters = window.order, self.filters
        match, hint = hinted_scan(self._kind, order, where, filters, window.after, window.before)
        sort = sorting(order, forward=not window.from_end)
        limit = window.size + (2 if window.after or window.before else 1)
        if len(queries) == 1 and not version:
            return {0: await self._find(match, hint, sort, limit, self._projection, self._consume)}

        def stages(match: Document) -> list[Document]:
            rest: list[Document] = [
                {"$sort": sort},
                {"$limit": limit},
                {"$project": self._projection},
            ]
            return [{"$match": match}, *rest]

        assert len(queries) == 1 or not (window.after or window.before)
        pipeline = stages(match) + [
            _joined(self._collection.name, stages(unhinted_scan(order, each.where, filters)), at)
            for at, each in enumerate(queries[1:], 1)
        ]
        if version:
            pipeline.append(_joined(COUNT_VERSIONS, version, _VERSION))
        options: Document = {"maxTimeMS": TIME_LIMIT_MS, "batchSize": _ONE_BATCH}
        options |= {"hint": hint} if hint else {}
        cursor = await settled(self._collection.aggregate(pipeline, **options))
        found: defaultdict[int, list[Document]] = defaultdict(list)
        for document in await cursor.to_list(None):
            found[document.pop(_PART, 0)].append(document)
        # MongoDB does not promise an order across `$unionWith`.
        for at in range(len(queries)):
            found[at].sort(key=order.place, reverse=order.descending != window.from_end)
            if self._consume:
                for document in found[at]:
                    self._consume(document)
        return found

    async def _page(self, query: PageQuery, met: list[Document]) -> Page:
        window = query.window
        near, far = (
            (window.before, window.after) if window.from_end else (window.after, window.before)
        )
        place = window.order.place
        behind = bool(near and met and place(met[0]) == (near.value, near.id))
        ahead = bool(far and met and place(met[-1]) == (far.value, far.id))
        inside = met[behind : len(met) - ahead]
        ahead = ahead or len(inside) > window.size
        if near and not behind:
            behind = await self._any_from(query, near, forward=window.from_end)
        if far and not ahead:
            ahead = await self._any_from(query, far, forward=not window.from_end)
        documents = inside[: window.size]
        if window.from_end:
            return Page(documents[::-1], has_previous=ahead, has_next=behind, total=None)
        return Page(documents, has_previous=behind, has_next=ahead, total=None)

    async def _any_from(self, query: PageQuery, position: Position, *, forward: bool) -> bool:
        order, ends = query.window.order, (position, None) if forward else (None, position)
        match, hint = hinted_scan(self._kind, order, query.where, self.filters, *ends)
        sort = sorting(order, forward=forward)
        return bool(await self._find(match, hint, sort, 1, {"_id": True}))

    async def _find(
        self,
        match: Document,
        hint: str | None,
        sort: Document,
        limit: int,
        projection: Document,
        consume: Consumer | None = None,
    ) -> list[Document]:
        find = self._collection.find_raw_batches if consume else self._collection.find
        found: list[Any] = await find(
            match,
            projection,
            sort=sort,
            limit=limit,
            hint=hint,
            max_time_ms=TIME_LIMIT_MS,
            batch_size=_ONE_BATCH,
        ).to_list(None)
        return _consumed(found, consume, next(iter(sort))) if consume else found


def _joined(collection: str, stages: list[Document], part: int) -> Document:
    return {"$unionWith": {"coll": collection, "pipeline": [*stages, {"$set": {_PART: part}}]}}


def _is_whole(query: PageQuery, page: Page) -> bool:
    return not (query.window.after or query.window.before or page.has_previous or page.has_next)


def _consumed(batches: Iterable[bytes], consume: Consumer, sort_path: str) -> list[Document]:
    """Decodes one record at a time, as a wide page decoded at once outgrows the CPU's caches.
    Returns what each record's cursor needs."""
    kept, sort_field, decode = [], sort_path.partition(".")[0], bson.decode
    for batch in batches:
        start = 0
        while start < len(batch):
            end = start + int.from_bytes(batch[start : start + 4], "little")
            document: Document = decode(batch[start:end])
            consume(document)
            value = document.get(sort_field)
            if type(value) is datetime:
                value = value.replace(tzinfo=UTC)
            kept.append({sort_field: value, "_id": document["_id"]})
            start = end
    return kept
