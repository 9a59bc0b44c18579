"""Reads any number of pages, with their counts, in one round trip.

Each page needs up to four small queries: its records, whether anything lies beyond each of its
cursors, and its total. They are joined with `$unionWith`, so that each still uses its own index.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import bson
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.errors import ExecutionTimeout, OperationFailure

from adapters.mongo.client import settled
from adapters.mongo.filters import beyond, comparison, search_clauses, sorting
from entities.base import Document
from entities.errors import BadInput, LimitExceeded, Violation
from entities.paging import Page, Window
from entities.search import MatchType, Search

# These keep the joined pipeline within MongoDB's 1,000 stages and 16 MB.
_PAGES_AT_ONCE = 50
_FILTER_BYTES_AT_ONCE = 2 * 2**20
TIME_LIMIT_MS = 5_000
_INVALID_REGEX = 51111
_REGEX_GAVE_UP = (51156, 5073403)
_PART = "_part"
_UNMARKED = "0/records"

Pipeline = list[Document]


@dataclass(frozen=True)
class PageQuery:
    where: Document
    window: Window


def pages_at_once(search: Search | None) -> int:
    """Every part of every page repeats the filters."""
    if search is None:
        return _PAGES_AT_ONCE
    size = len(bson.encode({"filters": search_clauses(search)}))
    if size > _FILTER_BYTES_AT_ONCE:
        raise LimitExceeded(f"The filters may hold {_FILTER_BYTES_AT_ONCE // 2**20} MiB of values.")
    return min(_PAGES_AT_ONCE, _FILTER_BYTES_AT_ONCE // size)


async def read_pages(
    collection: AsyncCollection[Document],
    queries: Sequence[PageQuery],
    search: Search | None,
    projection: Document,
    *,
    count: bool,
) -> list[Page]:
    filters = search_clauses(search)
    parts = {
        f"{index}/{part}": pipeline
        for index, query in enumerate(queries)
        for part, pipeline in pipelines(query, filters, projection, count=count).items()
    }
    joined = parts.pop(_UNMARKED) + [
        {"$unionWith": {"coll": collection.name, "pipeline": [*pipeline, {"$set": {_PART: part}}]}}
        for part, pipeline in parts.items()
    ]
    found: defaultdict[str, list[Document]] = defaultdict(list)
    for document in await _run(collection, joined, search):
        found[document.pop(_PART, _UNMARKED)].append(document)
    return [_page(query.window, found, index, count=count) for index, query in enumerate(queries)]


def pipelines(
    query: PageQuery, filters: list[Document], projection: Document, *, count: bool
) -> dict[str, Pipeline]:
    window, order = query.window, query.window.order

    def scan(bounds: list[Document], limit: int, *, forward: bool) -> Pipeline:
        return [
            {"$match": {"$and": [query.where, *filters, *bounds]}},
            {"$sort": sorting(order, forward=forward)},
            {"$limit": limit},
        ]

    parts, inside = {}, []
    for part, position, forward in (
        ("earlier", window.after, True),
        ("later", window.before, False),
    ):
        if position:
            inside.append(beyond(order, position, forward=forward))
            outside = beyond(order, position, forward=not forward, inclusive=True)
            parts[part] = [*scan([outside], 1, forward=not forward), {"$project": {"_id": True}}]
    records = scan(inside, window.size + 1, forward=not window.from_end)
    parts["records"] = [*records, {"$project": projection}]
    if count:
        parts["total"] = [{"$match": {"$and": [query.where, *filters]}}, {"$count": "total"}]
    return parts


def _page(window: Window, found: dict[str, list[Document]], index: int, *, count: bool) -> Page:
    # MongoDB does not promise an order across `$unionWith`.
    order = window.order
    documents = sorted(found[f"{index}/records"], key=order.place, reverse=order.descending)
    surplus = max(0, len(documents) - window.size)
    return Page(
        documents=documents[surplus:] if window.from_end else documents[: window.size],
        has_previous=bool(found[f"{index}/earlier"] or (surplus and window.from_end)),
        has_next=bool(found[f"{index}/later"] or (surplus and not window.from_end)),
        total=sum(each["total"] for each in found[f"{index}/total"]) if count else None,
    )


async def _run(
    collection: AsyncCollection[Document], pipeline: Pipeline, search: Search | None
) -> list[Document]:
    try:
        cursor = await settled(
            collection.aggregate(pipeline, maxTimeMS=TIME_LIMIT_MS, batchSize=100_000)
        )
        return await cursor.to_list(None)
    except OperationFailure as error:
        if isinstance(error, ExecutionTimeout) or error.code in _REGEX_GAVE_UP:
            raise LimitExceeded(
                f"The search was cut off; it may take {TIME_LIMIT_MS // 1000} seconds. "
                "Simplify the regular expression, or add a filter that narrows the list."
            ) from None
        if error.code == _INVALID_REGEX and search:
            raise BadInput(await _invalid_regexes(collection, search)) from None
        raise


async def _invalid_regexes(
    collection: AsyncCollection[Document], search: Search
) -> list[Violation]:
    """Only MongoDB knows its dialect, and it does not say which expression it refused."""
    faults = []
    for condition in search.conditions():
        if condition.match.match_type is MatchType.REGEX:
            try:
                await collection.find_one({"_id": ""} | comparison(condition))
            except OperationFailure as error:
                cause = (error.details or {}).get("errmsg", "").rpartition(": ")[2]
                message = (
                    f"is not a valid regular expression ({cause}); "
                    "put a backslash before a special character to search for it"
                )
                faults.append(Violation(f"{condition.filter_name}.regex", message))
    return faults
