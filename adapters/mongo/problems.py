"""The records that are in trouble, of all kinds, in one aggregation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pymongo import IndexModel

from adapters.mongo.store import Store
from adapters.mongo.summary import is_recent
from entities.access.rules import Scope
from entities.base import Document, now
from entities.built_clusters.cluster import ClusterPhase
from entities.clusters.cluster import CLUSTERS, ONLINE_FOR
from entities.problems.diagnosis import DIAGNOSES
from entities.problems.report import Place
from entities.problems.trouble import ProblemCategory
from entities.records.status import ReconciledRecord
from entities.registry import RecordKind

TROUBLE_INDEX = IndexModel(
    ["accountName", "trouble.until", "trouble.since", "clusterName", "metadata.namespace"],
    partialFilterExpression={"trouble.until": {"$exists": True}},
)
"""It holds only troubled objects, so the others' writes do not pay for it."""

_MAX_REASON_LENGTH = 2000
_FAILING = {"status.failure": {"$exists": True}}
_FAILURE, _FAILING_SINCE = "$status.failure.message", "$status.failure.since"
_OF_KIND: dict[RecordKind, Document] = {
    RecordKind.PERSISTENT_VOLUME_CLAIM: {"storageClass": "$spec.storageClassName"},
    RecordKind.POD: {"owner": "$status.owner", "podName": "$metadata.name"},
    RecordKind.WORKLOAD: {"owner": "$status.owner", "creationTime": True},
    RecordKind.INSTALLED_RELEASE: {"releaseId": "$status.ownerId"},
    RecordKind.TLS_CERTIFICATE: {"expiresAt": True},
}
"""What else is needed to judge a kind's trouble."""
_HAS_SIBLINGS = {"$ne": [{"$ifNull": ["$owner.kind", "Node"]}, "Node"]}
_SIBLINGS = ["$clusterName", "$namespace", "$owner.apiGroup", "$owner.kind", "$owner.name"]
_ONE_POD_FOR_ITS_SIBLINGS: list[Document] = [
    {
        "$group": {
            "_id": {"$cond": [_HAS_SIBLINGS, [*_SIBLINGS, "$category"], "$id"]},
            "first": {"$min": {"since": "$since", "name": "$name", "pod": "$$ROOT"}},
            "count": {"$sum": 1},
        }
    },
    {"$replaceWith": {"$mergeObjects": ["$first.pod", {"failingPods": "$count"}]}},
]
"""A node owns its static pods, which have nothing else in common."""


@dataclass(frozen=True)
class _Rule:
    kind: RecordKind
    where: Document
    category: Any
    reason: Any
    since: Any
    """These three are expressions."""
    more: Document = field(default_factory=dict)

    def stages(self) -> list[Document]:
        is_cluster = self.kind is RecordKind.CLUSTER
        fields = {
            "_id": False,
            "kind": {"$literal": self.kind.value},
            "id": True,
            "name": "$metadata.name",
            "namespace": "$metadata.namespace",
            "clusterName": "$metadata.name" if is_cluster else "$clusterName",
            "category": self.category,
            "reason": {"$substrCP": [self.reason, 0, _MAX_REASON_LENGTH]},
            "since": {"$ifNull": [self.since, "$updateTime"]},
        }
        grouping = _ONE_POD_FOR_ITS_SIBLINGS if self.kind is RecordKind.POD else []
        return [{"$project": fields | self.more}, *grouping]


_FAILED_BACKUPS = _Rule(
    RecordKind.CLUSTER,
    {"status.backups.problem": {"$exists": True}, "markedForDeletion": False},
    ProblemCategory.BACKUP_FAILED,
    "$status.backups.problem",
    "$status.backups.problemSince",
)
_ENDING_CERTIFICATES = _Rule(
    RecordKind.CLUSTER,
    {"certificateTrouble": {"$exists": True}, "markedForDeletion": False},
    "$certificateTrouble.category",
    "$certificateTrouble.reason",
    "$certificateTrouble.since",
)


async def troubled_records(store: Store, scope: Scope, place: Place) -> list[Document]:
    """In the shape of `Finding`."""
    (records, where, stages), *others = (
        (store.records(rule.kind.stored, scope), rule.where | there, rule.stages())
        for rule in _rules()
        if (there := place.query(rule.kind.stored)) is not None
    )
    unions = [other.union(query, steps) for other, query, steps in others]
    return await records.aggregate(where, [*stages, *unions])


def _rules() -> Iterator[_Rule]:
    yield _unhealthy_clusters()
    yield _FAILED_BACKUPS
    yield _ENDING_CERTIFICATES
    moment = now()
    lasting = {"trouble.until": {"$gt": moment}, "trouble.since": {"$lte": moment}}
    for kind in RecordKind:
        if kind.stored.collection == CLUSTERS.collection:
            continue
        if kind is RecordKind.CLUSTER_BACKUP:
            # A backup that failed is history. One that cannot be removed needs somebody.
            stuck = _FAILING | {"markedForDeletion": True}
            yield _Rule(kind, stuck, ProblemCategory.CHECK_FAILED, _FAILURE, _FAILING_SINCE)
        elif issubclass(kind.stored.model, ReconciledRecord):
            yield _Rule(kind, _FAILING, ProblemCategory.CHECK_FAILED, _FAILURE, _FAILING_SINCE)
        elif kind.stored in DIAGNOSES:
            more = {"objectKind": "$kind", "isSuspected": "$trouble.isSuspected"}
            stored = ("$trouble.category", "$trouble.reason", "$trouble.since")
            yield _Rule(kind, lasting, *stored, more | _OF_KIND.get(kind, {}))


def _unhealthy_clusters() -> _Rule:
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
    went_silent = {"$and": [offline_since, {"$not": has_failed}]}
    return _Rule(
        RecordKind.CLUSTER,
        {
            "$or": [
                _FAILING,
                {"status.phase": ClusterPhase.FAILED},
                offline | {"paused": {"$ne": True}},
            ]
        },
        {"$cond": [went_silent, ProblemCategory.CLUSTER_OFFLINE, ProblemCategory.CHECK_FAILED]},
        {"$ifNull": [verdict, _FAILURE, "The cluster has stopped answering."]},
        {"$min": [_FAILING_SINCE, offline_since]},
    )
