"""The timeline: who changed what, who read a credential, and what reconcilers did.

Entries are only ever added, and removed when they are old. They hold nothing secret.
"""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

import orjson
from pydantic import Field, model_validator

from entities.access.reach import Reach
from entities.base import Document, Id, Model
from entities.clouds.cloud import CloudResource
from entities.records.conditions import In
from entities.records.kind import Kind
from entities.records.record import CreatedOrUpdatedBy, Record
from entities.records.visibility import InCluster

CLUSTER_KIND = "Cluster"
"""The timeline's kind for every cluster, whether attached or built."""
KUBERNETES_KIND = "KubernetesObject"
"""Its kind for whatever a request through the proxy acted on."""
OF_REMOVED_CLUSTER = "ofRemovedCluster"
MAX_CHANGES = 100
MAX_VALUE_LENGTH = 500
MAX_MESSAGE_LENGTH = 2000


class AuditAction(StrEnum):
    """What happened. Those from `check_passed` on are reported by reconcilers."""

    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    RETRY = "retry"
    FORGET = "forget"
    PAUSE = "pause"
    RESUME = "resume"
    APPROVE = "approve"
    SKIP = "skip"
    ROLL_BACK = "roll_back"
    RESTORE = "restore"
    ISSUE_KUBECONFIG = "issue_kubeconfig"
    READ_CREDENTIAL = "read_credential"
    ISSUE_CREDENTIAL = "issue_credential"
    COMPARE_CREDENTIAL = "compare_credential"
    READ_VALUES = "read_values"
    ROTATE = "rotate"
    KUBERNETES_WRITE = "kubernetes_write"
    EXEC = "exec"
    ATTACH = "attach"
    PORT_FORWARD = "port_forward"
    CHECK_PASSED = "check_passed"
    CHECK_FAILED = "check_failed"
    READY = "ready"
    NOT_READY = "not_ready"
    PHASE_CHANGED = "phase_changed"
    ROLLOUT_WAITING = "rollout_waiting"
    ROLLOUT_FAILED = "rollout_failed"
    ROLLOUT_COMPLETED = "rollout_completed"
    RESTORED = "restored"
    RESTORE_REFUSED = "restore_refused"
    FLAPPING = "flapping"
    UNHEALTHY = "unhealthy"
    RECOVERED = "recovered"
    EXPIRING = "expiring"
    REMOVED = "removed"
    EXPIRED = "expired"


class Audience(StrEnum):
    ADMINS = "admins"
    OPERATORS = "operators"


class FieldChange(Model):
    """One value that differs between two versions of a record."""

    path: str
    """Dotted, such as `spec.chartVersion`. `sealed` stands for the record's secrets."""
    before: Any | None = None
    """The old value; null if there was none."""
    after: Any | None = None
    """The new value; null if there is none."""
    redacted: bool = False
    """True for a secret: it changed, and both values are withheld."""


class _Details(Model):
    action: AuditAction
    """What happened."""
    cluster_name: str | None = None
    """The cluster that the record is, or is in."""
    namespace: str | None = None
    """The Kubernetes namespace that the record is, or is in."""
    message: str = ""
    """More about it, for people; often empty."""
    check: str | None = None
    """The check that passed, failed or flaps."""
    reason: str | None = None
    """The class of a check's failure, for programs."""
    changed_fields: list[str] = Field(default_factory=list)
    """The top-level fields that an update changed, the server's own included."""
    changes: list[FieldChange] = Field(default_factory=list)
    """Up to 100 changed values, each cut at 500 characters."""
    omitted_changes: int = 0
    """How many more there were."""
    request_id: str = ""
    """The `X-Request-Id` of the response; empty for the server's own work."""
    leftovers: list[CloudResource] | None = None
    """What a forced deletion left in the clouds."""


class AuditEntry(Record, _Details):
    """`createdBy` did it at `creationTime`; `displayName` is the subject's name."""

    subject_kind: str
    subject_id: str | None = None
    subject_version: int | None = None
    audience: Audience | None = None
    """Who may read it, if not everybody in the account."""
    of_removed_cluster: bool | None = None
    """True hides it from guests, whose grants may cover a later cluster of the same name."""

    @model_validator(mode="after")
    def _findable_and_bounded(self) -> Self:
        if self.subject_kind == CLUSTER_KIND:
            self.cluster_name = self.display_name
        self.message = _cut(self.message, MAX_MESSAGE_LENGTH)
        self.omitted_changes += max(0, len(self.changes) - MAX_CHANGES)
        self.changes = _shortened(self.changes[:MAX_CHANGES])
        return self


class Event(_Details):
    """Something that happened to a record. It outlives the record."""

    id: Id
    """Unique."""
    account_name: str
    """The account that the record belongs to."""
    time: datetime
    """When it happened."""
    actor: CreatedOrUpdatedBy
    """Who did it; `system` for the server itself."""
    kind: str
    """The record's `RecordKind`, or another type such as `Token`. Every cluster is a `Cluster`."""
    name: str
    """The record's name."""
    record_id: Id | None = None
    """The record's id, which tells apart records that had the same name."""
    record_version: int | None = None
    """The record's `recordVersion` at the time; for an update, the new one."""


def as_event(entry: Document) -> Document:
    return entry | {
        "time": entry["creationTime"],
        "actor": entry["createdBy"],
        "kind": entry["subjectKind"],
        "name": entry["displayName"],
        "recordId": entry.get("subjectId"),
        "recordVersion": entry.get("subjectVersion"),
    }


def _shortened(changes: Sequence[FieldChange]) -> list[FieldChange]:
    return [
        FieldChange(
            path=_cut(each.path, MAX_VALUE_LENGTH),
            before=_short_value(each.before),
            after=_short_value(each.after),
            redacted=each.redacted,
        )
        for each in changes
    ]


def _short_value(value: Any) -> Any:
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    return value if len(text) <= MAX_VALUE_LENGTH else _cut(text, MAX_VALUE_LENGTH)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _for_guest(entry: Document, reach: Reach) -> Document:
    """Without the names of a host cluster, and of the clusters that a domain has moved from."""

    def shown(change: Document) -> Document:
        if change["path"].rpartition(".")[2] not in ("clusterName", "hostCluster"):
            return change
        sides = [side for side in ("before", "after") if isinstance(change.get(side), str)]
        return change | {side: reach.name_or_mask(change[side]) for side in sides}

    return entry | {
        "message": reach.without_host_errors(entry.get("message", "")),
        "changes": [shown(each) for each in entry.get("changes", ())],
        "leftovers": None,
    }


_ACTOR = ("createdBy.userId", "createdBy.userName")
_NARROWEST_FIRST = ("subjectId", "displayName", "clusterName", *_ACTOR, "subjectKind", "action")
KINDS_FOR_GUESTS = (
    *(CLUSTER_KIND, "NodePool", "Machine", "HelmRelease", "DomainEntry", "Namespace", "Node"),
    *("Pod", "Service", "PersistentVolume", "PersistentVolumeClaim", "VolumeAttachment"),
    *("Workload", "Ingress", "StorageClass", "WarningEvent"),
    *("InstalledRelease", "TlsCertificate", "Resource"),
    KUBERNETES_KIND,
)
"""The kinds that grants show. A test holds this to what the kinds say of themselves."""
AUDIT = Kind(
    AuditEntry,
    "event",
    "audit",
    name_path="displayName",
    key=(),
    # One order, by time, so that every index also serves a range of times.
    orders={"_id": "creationTime", "creationTime": "creationTime"},
    index_prefixes=((), *((path,) for path in _NARROWEST_FIRST), ("clusterName", "namespace")),
    visibility=InCluster(
        namespace="namespace",
        only={"subjectKind": In(KINDS_FOR_GUESTS), OF_REMOVED_CLUSTER: None},
        shown=_for_guest,
    ),
)
