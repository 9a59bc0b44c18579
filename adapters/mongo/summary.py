"""The fleet summary's counts, sums and expiring clusters. Each is one aggregation."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from adapters.mongo.records import Records
from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document, now
from entities.built_clusters.cluster import EXPIRY_HELD
from entities.clusters.cluster import CLUSTERS
from entities.records.conditions import none_of
from entities.records.kind import Kind


def is_recent(path: str, period: timedelta) -> Document:
    """An expression: whether a time is within `period` of now, on either side. None is not."""
    moment, time = now(), f"${path}"
    return {"$and": [{"$gt": [time, moment - period]}, {"$lt": [time, moment + period]}]}


def is_among(path: str, values: Sequence[str]) -> Document:
    """An expression to group by."""
    return {"$in": [f"${path}", {"$literal": list(values)}]}


def values_of_keys(path: str, pattern: str) -> Document:
    """An expression to group by: the values of a map whose keys match a regular expression."""
    entries = {"$objectToArray": {"$ifNull": [f"${path}", {}]}}
    matches = {"$regexMatch": {"input": "$$this.k", "regex": pattern}}
    return {"$map": {"input": {"$filter": {"input": entries, "cond": matches}}, "in": "$$this.v"}}


async def tally(
    store: Store,
    kind: Kind[Any],
    scope: Scope | str,
    by: Mapping[str, str | Document],
    sums: Mapping[str, str] | None = None,
) -> list[Document]:
    """A row for each combination of values `by` paths or expressions, with its `count` and sums."""
    group = {
        "_id": {name: f"${each}" if isinstance(each, str) else each for name, each in by.items()},
        "count": {"$sum": 1},
        **{name: {"$sum": f"${path}"} for name, path in (sums or {}).items()},
    }
    rows = await store.records(kind, scope).aggregate({}, [{"$group": group}])
    return [dict.fromkeys(by) | row.pop("_id") | row for row in rows]


async def _first_and_total(
    records: Records[Any], where: Document, stages: Sequence[Document], order: Document, limit: int
) -> Document:
    """The first `items` that `stages` make of the records at `where`, and their `total`."""
    parts = {"items": [{"$sort": order}, {"$limit": limit}], "total": [{"$count": "n"}]}
    (found,) = await records.aggregate(where, [*stages, {"$facet": parts}])
    return {"items": found["items"], "total": sum(each["n"] for each in found["total"])}


def will_expire(by: datetime) -> Document:
    """The query for the clusters that an expiry deletes by then."""
    where = {"expiresAt": {"$lte": by}, "markedForDeletion": False}
    return where | {"deletionProtection": {"$ne": True}} | none_of(EXPIRY_HELD)


async def expiring_clusters(store: Store, scope: Scope, by: datetime, limit: int) -> Document:
    where = will_expire(by)
    fields = {"$project": {"id": True, "name": "$metadata.name", "expiresAt": True}}
    order = {"expiresAt": 1, "_id": 1}
    return await _first_and_total(store.records(CLUSTERS, scope), where, [fields], order, limit)
