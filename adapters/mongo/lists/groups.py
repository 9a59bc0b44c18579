"""Counts of records, grouped by their values at some paths and labels. Like a list's total, each
is cached until the records change."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import bson
from pymongo.errors import ExecutionTimeout, OperationFailure

from adapters.mongo.connection.client import settled
from adapters.mongo.derived import versions
from adapters.mongo.failures import translated
from adapters.mongo.lists.covering import covering_index
from adapters.mongo.lists.filters import explained, filters_of
from adapters.mongo.lists.pages import TIME_LIMIT_MS, pages_at_once
from adapters.mongo.lists.scans import matching
from adapters.mongo.queries import paths_in
from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document
from entities.errors import LimitExceeded
from entities.records.kind import Kind
from entities.search.counts import Grouping

T = TypeVar("T")

_LABELS = "metadata.labels"
_THE_RECORD = ""
"""A path that no index has, for a filter that cannot be tested on keys."""


async def count_groups(
    store: Store, scope: Scope, kind: Kind[Any], grouping: Grouping, limit: int
) -> Document:
    """The `limit` largest `groups`, each with its `values`, `count` and `staleCount`, and the
    `total` and `groupCount` of all."""
    largest = [{"$sort": {"count": -1, "_id": 1}}, {"$limit": limit}]
    of_all = {"_id": None, "total": {"$sum": "$count"}, "groupCount": {"$sum": 1}}
    facets = {"$facet": {"largest": largest, "all": [{"$group": of_all}]}}

    def flattened(rows: list[Document]) -> list[Document]:
        (found,) = rows
        return [next(iter(found["all"]), {"total": 0, "groupCount": 0}), *found["largest"]]

    totals, *rows = await _grouped(store, scope, kind, grouping, [facets], flattened)
    return totals | {"groups": [row | {"values": [*row["_id"].values()]} for row in rows]}


async def every_group(
    store: Store, scope: Scope, kind: Kind[Any], grouping: Grouping
) -> Sequence[tuple[Any, ...]]:
    """Each is its values, and then its count."""

    def as_tuples(rows: list[Document]) -> list[tuple[Any, ...]]:
        return [(*row["_id"].values(), row["count"]) for row in rows]

    return await _grouped(store, scope, kind, grouping, [], as_tuples)


async def _grouped(
    store: Store,
    scope: Scope,
    kind: Kind[Any],
    grouping: Grouping,
    last_stages: list[Document],
    shape: Callable[[list[Document]], list[T]],
) -> list[T]:
    records, search = store.records(kind, scope), grouping.search
    pages_at_once(search)  # Refuses filters that are too large.
    filters, scopes = filters_of(search), records.alternatives(grouping.place)
    narrowed = [frozenset(paths_in(each)) for each in scopes]
    on_keys = [each for each in filters if each.path in each.clause]
    fixed = frozenset.intersection(*narrowed) | {each.path for each in on_keys if each.values}
    read = frozenset(each.path for each in filters).union(*narrowed, _paths_of(grouping))
    where = {"accountName": scope.account, "$or": scopes}
    pipeline = [{"$match": matching(where, filters)}, _group_stage(grouping), *last_stages]

    async def count() -> list[T]:
        hint = covering_index(kind, fixed, read if on_keys == filters else read | {_THE_RECORD})
        with translated():
            try:
                cursor = await settled(
                    records.collection.aggregate(pipeline, hint=hint, maxTimeMS=TIME_LIMIT_MS)
                )
                return shape(await cursor.to_list(None))
            except ExecutionTimeout:
                raise LimitExceeded(
                    f"The count was cut off; it may take {TIME_LIMIT_MS // 1000} seconds. "
                    "Narrow it with clusterName or a filter."
                ) from None
            except OperationFailure as error:
                if refusal := await explained(error, records.collection, search, TIME_LIMIT_MS):
                    raise refusal from None
                raise

    (version,) = await versions(store, scope.account, {kind: read})
    key = hashlib.sha256(bson.encode({kind.collection: pipeline})).digest()
    return await store.derived.get(key, version, count)


def _paths_of(grouping: Grouping) -> list[str]:
    labels = [_LABELS] if grouping.labels else []
    return [*grouping.paths, *labels, *([grouping.cluster_path] if grouping.stale else [])]


def _group_stage(grouping: Grouping) -> Document:
    values: list[object] = [f"${path}" for path in grouping.paths]
    values += [
        {"$getField": {"field": {"$literal": key}, "input": f"${_LABELS}"}}
        for key in grouping.labels
    ]
    is_stale = {"$in": [f"${grouping.cluster_path}", {"$literal": list(grouping.stale)}]}
    group = {
        "_id": {f"v{at}": {"$ifNull": [each, None]} for at, each in enumerate(values)},
        "count": {"$sum": 1},
        "staleCount": {"$sum": {"$cond": [is_stale, 1, 0]} if grouping.stale else 0},
    }
    return {"$group": group}
