"""The indexes of lists, and queries that walk one in order from exactly where a page begins.

The index is chosen here and sent as a hint. MongoDB's planner would rather sort what a filter
finds, and races a dozen plans through a third of the collection when the filter finds nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import bson

from adapters.mongo.lists.filters import Filter, unindexed
from entities.base import Document
from entities.records.kind import CLUSTER_NAME, LABEL_TERMS, NAME, Kind
from entities.records.paging import Order, Position

MERGED_VALUES = 200
_MERGED_BYTES = 2**20


@dataclass(frozen=True)
class ListIndex:
    name: str
    filter_path: str | None
    """The filtered path that comes before the order in it, if there is one."""


def list_indexes(kind: Kind[Any]) -> set[tuple[str, ...]]:
    return {
        _paths(kind, prefix, order)
        for prefix in kind.index_prefixes
        for order in kind.orders.values()
    }


@lru_cache(maxsize=4096)
def index_for(
    kind: Kind[Any], order: str, fixed: tuple[str, ...], filtered: tuple[str, ...]
) -> ListIndex:
    """The index that uses the most of a list's `fixed` paths, and one `filtered` path if it can."""
    lacking = {
        prefix: [path for path in prefix if path not in fixed] for prefix in kind.index_prefixes
    }
    usable = [
        prefix
        for prefix, paths in lacking.items()
        if not paths or (len(paths) == 1 and paths[0] in filtered and paths[0] != order)
    ]
    best = max(usable, key=lambda prefix: (len(prefix) - len(lacking[prefix]), len(prefix)))
    name = "_".join(f"{path}_1" for path in _paths(kind, best, order))
    return ListIndex(name, next(iter(lacking[best]), None))


def _paths(kind: Kind[Any], prefix: tuple[str, ...], order: str) -> tuple[str, ...]:
    # With the name last, a search by name reads no record that it does not return.
    name = (NAME,) if kind.name_path == NAME and LABEL_TERMS not in prefix else ()
    return tuple(dict.fromkeys(("accountName", *prefix, order, "_id", *name)))


def matching(where: Document, filters: Sequence[Filter]) -> Document:
    return {"$and": [where, *(each.clause for each in filters)]} if filters else where


def best_index(
    kind: Kind[Any], order: str, where: Document, filters: Sequence[Filter]
) -> tuple[str, Filter | None]:
    """Its name, and the filter whose values lead into it."""
    if not filters:
        return index_for(kind, order, tuple(where), ()).name, None
    leads: dict[str, Filter] = {}
    for each in sorted(filters, key=lambda each: len(each.values)):
        if each.values and _can_lead(each, filters):
            leads.setdefault(each.path, each)
    index = index_for(kind, order, tuple(where), tuple(leads))
    return index.name, leads.get(index.filter_path or "")


def hinted_scan(
    kind: Kind[Any],
    order: Order,
    where: Document,
    filters: Sequence[Filter],
    start: Position | None,
    end: Position | None,
) -> tuple[Document, str | None]:
    """The query for the records from `start` to `end`, both included, and its index.

    Each branch of the query is one range of the index, and MongoDB merges them in order.
    """
    low, high = (end, start) if order.descending else (start, end)
    in_several_clusters = isinstance(where.get(CLUSTER_NAME), dict)
    bounds = (_one_range if in_several_clusters else _ranges)(order.path, low, high)
    ranges = [where | each for each in bounds]
    index, lead = best_index(kind, order.path, where, filters)
    if lead:
        ranges = [each | {lead.path: value} for value in lead.values for each in ranges]
        filters = [each for each in filters if each is not lead]
    # A filter could leave the list's own path without any value, and then MongoDB plans a sort.
    clauses = [unindexed(each.clause) if each.path in where else each.clause for each in filters]
    branches = [{"$and": [each, *clauses]} for each in ranges] if clauses else ranges
    # A subscription asks for a few new events by id, which no index of a list would find quickly.
    by_id = any(each.path == "_id" for each in filters)
    return branches[0] if len(branches) == 1 else {"$or": branches}, None if by_id else index


def unhinted_scan(order: Order, where: Document, filters: Sequence[Filter]) -> Document:
    """`$unionWith` takes no hint, so the planner is shown only what the right index holds."""
    clauses = [
        each.clause if each.path == order.path else unindexed(each.clause) for each in filters
    ]
    return {"$and": [where, *clauses]}


def sorting(order: Order, *, forward: bool) -> Document:
    return dict.fromkeys((order.path, "_id"), 1 if forward != order.descending else -1)


def _can_lead(lead: Filter, filters: Sequence[Filter]) -> bool:
    """Each of its values makes branches, and each branch repeats the other filters."""
    if len(lead.values) == 1:
        return True
    others = bson.encode({"others": [each.clause for each in filters if each is not lead]})
    return len(lead.values) <= min(MERGED_VALUES, _MERGED_BYTES // len(others))


def _ranges(path: str, low: Position | None, high: Position | None) -> list[Document]:
    """The ties at each end are ranges of their own, so that a long run is entered by id."""
    ends = [(at, inward) for at, inward in ((low, "$gt"), (high, "$lt")) if at]
    if not ends:
        return [{}]
    ids = {f"{inward}e": at.id for at, inward in ends}
    if path == "_id":
        return [{"_id": ids}]
    if low and high and low.value == high.value:
        return [{path: low.value, "_id": ids}]
    between = {path: {inward: at.value for at, inward in ends}}
    if low and high and _is_past(low.value, high.value):
        return [between]
    ties = [{path: at.value, "_id": {f"{inward}e": at.id}} for at, inward in ends]
    return [*ties, between]


def _one_range(path: str, low: Position | None, high: Position | None) -> list[Document]:
    """It passes over the ties outside each end. With a list of clusters, MongoDB merges the scans
    of one range, but would sort those of several."""
    sides = ((low, "$gte", "$lt"), (high, "$lte", "$gt"))
    ends = [(at, inward, outward) for at, inward, outward in sides if at]
    if path == "_id" or not ends:
        return _ranges(path, low, high)
    outside = [{path: at.value, "_id": {outward: at.id}} for at, _, outward in ends]
    return [{path: {inward: at.value for at, inward, _ in ends}, "$nor": outside}]


def _is_past(value: Any, other: Any) -> bool:
    """Python compares text by code point, which is the order of MongoDB's UTF-8 bytes."""
    return bool(value > other)
