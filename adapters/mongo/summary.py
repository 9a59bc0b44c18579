"""The fleet summary's counts, sums and unhealthy records. Each is one aggregation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from adapters.mongo.records import Records
from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document, now
from entities.built_clusters.cluster import EXPIRY_HELD, ClusterPhase
from entities.clusters.cluster import CLUSTERS, ONLINE_FOR
from entities.records.conditions import none_of
from entities.records.kind import Kind
from entities.records.status import ReconciledRecord
from entities.registry import RecordKind

_MAX_REASON_LENGTH = 2000
_FAILING = {"status.failure": {"$exists": True}}
_FAILURE, _FAILING_SINCE = "$status.failure.message", "$status.failure.since"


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


@dataclass(frozen=True)
class _UnhealthyRule:
    kind: RecordKind
    where: Document
    reason: Any
    since: Any
    """Both are expressions."""

    def projection(self) -> Document:
        is_cluster = self.kind is RecordKind.CLUSTER
        fields = {
            "kind": {"$literal": self.kind.value},
            "id": True,
            "name": "$metadata.name",
            "namespace": "$metadata.namespace",
            "clusterName": "$metadata.name" if is_cluster else "$clusterName",
            "reason": {"$substrCP": [self.reason, 0, _MAX_REASON_LENGTH]},
            "since": {"$ifNull": [self.since, "$updateTime"]},
        }
        return {"$project": fields}


async def expiring_clusters(store: Store, scope: Scope, by: datetime, limit: int) -> Document:
    where = {"expiresAt": {"$lte": by}, "markedForDeletion": False}
    where |= {"deletionProtection": {"$ne": True}} | none_of(EXPIRY_HELD)
    fields = {"$project": {"id": True, "name": "$metadata.name", "expiresAt": True}}
    order = {"expiresAt": 1, "_id": 1}
    return await _first_and_total(store.records(CLUSTERS, scope), where, [fields], order, limit)


async def unhealthy_records(store: Store, scope: Scope, limit: int) -> Document:
    first, *others = _unhealthy_rules()
    stages = [first.projection()] + [
        store.records(each.kind.stored, scope).union(each.where, [each.projection()])
        for each in others
    ]
    order = {"since": -1, "_id": 1}
    records = store.records(first.kind.stored, scope)
    return await _first_and_total(records, first.where, stages, order, limit)


def _unhealthy_rules() -> Iterator[_UnhealthyRule]:
    yield _unhealthy_clusters()
    for kind in RecordKind:
        is_cluster = kind.stored.collection == CLUSTERS.collection
        if issubclass(kind.stored.model, ReconciledRecord) and not is_cluster:
            yield _UnhealthyRule(kind, _FAILING, _FAILURE, _FAILING_SINCE)
    yield _unready_nodes()
    yield _UnhealthyRule(
        RecordKind.PERSISTENT_VOLUME,
        {"status.phase": "Failed"},
        {"$ifNull": ["$status.message", "The volume could not be reclaimed."]},
        "$status.lastPhaseTransitionTime",
    )
    yield _UnhealthyRule(
        RecordKind.PERSISTENT_VOLUME_CLAIM,
        {"status.phase": "Lost"},
        "The claim has lost its volume.",
        "$syncStatus.lastSyncedAt",
    )


def _unhealthy_clusters() -> _UnhealthyRule:
    """A cluster that has never answered counts as starting, unless a check has failed."""
    is_online = is_recent("lastOnlineAt", ONLINE_FOR)
    offline = {
        "lastOnlineAt": {"$ne": None},
        "$expr": {"$not": is_online},
        "markedForDeletion": False,
    }
    has_failed = {"$eq": ["$status.phase", ClusterPhase.FAILED.value]}
    verdict = {"$cond": [has_failed, "$status.reason", None]}
    offline_since = {"$cond": [is_online, None, "$lastOnlineAt"]}
    return _UnhealthyRule(
        RecordKind.CLUSTER,
        {
            "$or": [
                _FAILING,
                {"status.phase": ClusterPhase.FAILED},
                offline | {"paused": {"$ne": True}},
            ]
        },
        {"$ifNull": [verdict, _FAILURE, "The cluster has stopped answering."]},
        {"$min": [_FAILING_SINCE, offline_since]},
    )


def _unready_nodes() -> _UnhealthyRule:
    conditions = {"input": "$status.conditions", "cond": {"$eq": ["$$this.type", "Ready"]}}

    def of_readiness(field: str) -> Document:
        return {"$getField": {"field": field, "input": {"$first": {"$filter": conditions}}}}

    return _UnhealthyRule(
        RecordKind.NODE,
        {"status.isReady": {"$ne": True}},
        {"$ifNull": [of_readiness("message"), of_readiness("reason"), "The node is not ready."]},
        {"$ifNull": [of_readiness("lastTransitionTime"), "$metadata.creationTimestamp"]},
    )
