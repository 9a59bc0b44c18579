"""The answer to "what is wrong?"."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from entities.base import Document, Id, Model
from entities.problems.trouble import ProblemCategory
from entities.records.kind import Kind
from entities.records.visibility import InCluster
from entities.registry import RecordKind


@dataclass(frozen=True)
class Place:
    """What the question is narrowed to."""

    cluster: str | None = None
    namespace: str | None = None

    def query(self, kind: Kind[Any]) -> Document | None:
        """None for a kind that has no records in such a place."""
        asked = {part: name for part, name in vars(self).items() if name}
        if not isinstance(kind.visibility, InCluster):
            return None if asked else {}
        where = {getattr(kind.visibility, part): name for part, name in asked.items()}
        return None if None in where else where


class UnhealthyRecord(Model):
    """Something that needs attention."""

    kind: RecordKind
    """Its kind. Every cluster is a `Cluster`."""
    object_kind: str | None = None
    """For a mirrored object, the `kind` of its record, such as `Deployment`."""
    id: Id
    """Its id."""
    name: str
    """Its name."""
    namespace: str | None = None
    """Its Kubernetes namespace, for kinds that have one."""
    cluster_name: str | None = None
    """The cluster that it is, or is in."""
    category: ProblemCategory
    """What is wrong, for programs."""
    reason: str
    """What is wrong, for people."""
    since: datetime
    """When the trouble began. Retries and restarts do not move it."""
    failing_pods: int = 0
    """How many failing pods this problem stands for."""
    pod_name: str | None = None
    """The pod that `reason` is about, whose log may say more."""
    stale: bool = False
    """True if this is only the last known state, and may have been mended since."""


class UnseenCause(StrEnum):
    """Why objects cannot be seen: the cluster does not answer, its credential may not read them,
    or their mirror is behind."""

    OFFLINE = "OFFLINE"
    WITHHELD = "WITHHELD"
    BEHIND = "BEHIND"


class Unseen(Model):
    """A part of a cluster in which a problem could go unnoticed."""

    cluster_name: str
    """The cluster."""
    cause: UnseenCause
    """Why, for programs."""
    resources: list[str]
    """What cannot be seen, by the names of the cluster's checks, such as `pods`."""
    reason: str
    """Why, for people."""


class UnhealthyRecords(Model):
    """The problems of a fleet. All is well only if both `total` and `unseenClusters` are 0."""

    total: int
    """How many problems there are."""
    items: list[UnhealthyRecord]
    """Up to `limit` of them, the latest trouble first."""
    unseen_clusters: int
    """How many clusters cannot be seen, in whole or in part."""
    unseen: list[Unseen]
    """What cannot be seen in up to `limit` of those clusters, by name."""
