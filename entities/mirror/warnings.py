"""Kubernetes' events of the type `Warning`."""

from datetime import datetime, timedelta
from typing import Annotated, Self

from pydantic import model_validator

from entities.base import Document, Model, now, value_at
from entities.kubernetes.credentials import is_sensitive_text
from entities.kubernetes.references import ObjectReference
from entities.kubernetes.tolerant import read_tolerantly
from entities.mirror.descriptor import (
    NAMESPACE,
    MirroredRecord,
    MirroredSearch,
    Source,
    mirrored_kind,
    public_kind,
)
from entities.records.conditions import Below, Not, NotIn, none_of
from entities.records.kind import NAME
from entities.records.record import MASK
from entities.records.search import Matches, MatchFilterIn
from entities.records.visibility import InCluster

MAX_WARNINGS = 1000
"""For each cluster."""
KEPT_FOR = timedelta(hours=1)
"""After it was last seen. Kubernetes' own default is the same."""
MAX_MESSAGE = 2048
LAST_SEEN = "lastSeenAt"
OBJECT_KIND, OBJECT_NAME = "involvedObject.kind", "involvedObject.name"
OBJECT_NAMESPACE, OBJECT_UID = "involvedObject.namespace", "involvedObject.uid"
CHECK_REASON = "status.checks.warnings.reason"

_BEFORE_REGISTERING = timedelta(minutes=1)
"""A kubelet reports on its node before the node exists."""
_MAX_WORD = 256
_CLUSTER_WIDE = ("Namespace", "Node", "PersistentVolume", "StorageClass", "VolumeAttachment")


class WarningFacts(Model):
    involved_object: ObjectReference
    """The object that it is about. A kubelet gives no `uid` for its node."""
    reason: str = ""
    """The cause in one word, such as `BackOff` or `FailedScheduling`."""
    message: str = ""
    """The cause for people, cut off after 2,048 characters."""
    count: int = 1
    """How often it has happened."""
    first_seen_at: datetime
    """When it first happened."""
    last_seen_at: datetime
    """When it last happened. The record goes an hour later."""
    reporting_component: str = ""
    """Who reported it, such as `kubelet`."""


class WarningEvent(WarningFacts, MirroredRecord):
    """A Kubernetes event of the type `Warning`. Its `updateTime` is its `lastSeenAt`."""

    @model_validator(mode="after")
    def _order_by_last_seen(self) -> Self:
        self.update_time = self.last_seen_at
        return self


def warnings_about(record: Document) -> Document:
    """The query for a mirrored object's warnings, without those of an earlier one of its name.
    All but the name is asked negatively, which leaves the database one index to choose."""
    return {"clusterName": record["clusterName"], OBJECT_NAME: value_at(record, NAME)} | none_of(
        {OBJECT_KIND: Not(record["kind"])},
        {OBJECT_NAMESPACE: Not(value_at(record, NAMESPACE))},
        {OBJECT_UID: NotIn([None, *_uids(record)])},
        {OBJECT_UID: None, LAST_SEEN: Below(record["creationTime"] - _BEFORE_REGISTERING)},
    )


def is_about(warning: Document, record: Document) -> bool:
    """For the record that has the kind, namespace and name that the warning gives."""
    if uid := value_at(warning, OBJECT_UID):
        return uid in _uids(record)
    return bool(warning[LAST_SEEN] >= record["creationTime"] - _BEFORE_REGISTERING)


def _uids(record: Document) -> list[str]:
    """A kubelet knows a static pod by another UID than the API server does."""
    static = (value_at(record, "metadata.annotations") or {}).get("kubernetes.io/config.mirror")
    return [each for each in (value_at(record, "metadata.uid"), static) if each]


class SearchWarningEvents(MirroredSearch):
    """Filters for warnings; all must match."""

    namespace: Annotated[MatchFilterIn | None, Matches(OBJECT_NAMESPACE)] = None
    """Matches the namespace of the object that it is about."""
    object_kind: Annotated[MatchFilterIn | None, Matches(OBJECT_KIND)] = None
    """Matches that object's kind."""
    object_name: Annotated[MatchFilterIn | None, Matches(OBJECT_NAME)] = None
    """Matches that object's name."""
    reason: Annotated[MatchFilterIn | None, Matches("reason")] = None
    """Matches `reason`."""


class _Times(Model):
    first: datetime | None = None
    event: datetime | None = None
    last: datetime | None = None
    series: datetime | None = None
    created: datetime | None = None


def seen_between(event: Document) -> tuple[datetime, datetime]:
    """Each of Kubernetes' two event APIs sets its own times."""
    told = {
        "first": event.get("firstTimestamp"),
        "event": event.get("eventTime"),
        "last": event.get("lastTimestamp"),
        "series": value_at(event, "series.lastObservedTime"),
        "created": value_at(event, "metadata.creationTimestamp"),
    }
    times = read_tolerantly(_Times, told) or _Times()
    # A time in the future would never expire, and would count as the newest.
    moment = now()
    usable = {name: min(at, moment) for name, at in vars(times).items() if at and at.tzinfo}
    created = usable.pop("created", moment)
    return min(usable.values(), default=created), max(usable.values(), default=created)


def without_bulk(event: Document) -> Document:
    """For holding in memory. Kubernetes does not limit the message."""
    metadata = event["metadata"] | {"managedFields": None}
    return event | {"metadata": metadata, "message": _text(event.get("message"), MAX_MESSAGE)}


def _reshape(_source: Source, event: Document) -> Document | None:
    """Whoever may write events in one namespace cannot speak of another's objects here."""
    if not isinstance(about := event.get("involvedObject"), dict):
        return None
    about = {key: _text(value, _MAX_WORD) or None for key, value in about.items()}
    if about.get("kind") in _CLUSTER_WIDE:
        about["namespace"] = None
    homes = (about["namespace"],) if about.get("namespace") else ("default", "kube-system")
    if event["metadata"].get("namespace") not in homes:
        return None
    if about.get("uid") == about.get("name"):
        about["uid"] = None
    first, last = seen_between(event)
    reporter = event.get("reportingComponent") or value_at(event, "source.component")
    return {
        "metadata": event["metadata"],
        "involvedObject": about
        | {"resourceVersion": None, "fieldPath": _word(about.get("fieldPath")) or None},
        "reason": _word(event.get("reason")),
        "message": _text(event.get("message"), MAX_MESSAGE),
        "count": value_at(event, "series.count") or event.get("count") or 1,
        "firstSeenAt": first,
        LAST_SEEN: last,
        "reportingComponent": _word(reporter),
    }


def _text(value: object, longest: int) -> str:
    """A credential that the cut would split is recognised first."""
    text = value[: 2 * longest] if isinstance(value, str) else ""
    return MASK if len(text) > longest and is_sensitive_text(text) else text[:longest]


def _word(value: object) -> str:
    """Kubernetes accepts any text in these fields too."""
    text = _text(value, _MAX_WORD)
    return text if text.isalpha() or not is_sensitive_text(text) else MASK


_SOURCE = Source(
    "v1", "events", "Event", "warnings", "Mirror warnings", {"fieldSelector": "type=Warning"}
)
WARNINGS = mirrored_kind(
    WarningEvent,
    "warning",
    sources=(_SOURCE,),
    namespaced=True,
    top_level=WarningFacts,
    reshape=_reshape,
    index_prefixes=(
        (),
        ("clusterName",),
        ("clusterName", OBJECT_NAME),
        ("clusterName", OBJECT_NAMESPACE),
    ),
    # Kubernetes files the events of cluster-wide objects under `default`.
    visibility=InCluster(namespace=OBJECT_NAMESPACE),
)
WARNING_EVENT = public_kind(WARNINGS, "Exist", lambda _: True)
