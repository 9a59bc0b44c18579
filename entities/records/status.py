"""What reconcilers report: named checks, and the readiness that follows from them."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import Field

from entities.base import Internal, Model, now
from entities.records.record import CreatedOrUpdatedBy, NamedRecord


class SyncAction(StrEnum):
    """What was last asked of the outside world."""

    APPLY = "APPLY"
    DELETE = "DELETE"


class SyncState(StrEnum):
    """How far the last change has come."""

    IDLE = "IDLE"
    IN_QUEUE = "IN_QUEUE"
    APPLIED_AT_AGENT = "APPLIED_AT_AGENT"
    UPDATED_AT_AGENT = "UPDATED_AT_AGENT"
    ERRORED_AT_AGENT = "ERRORED_AT_AGENT"
    DELETING_AT_AGENT = "DELETING_AT_AGENT"
    DELETED_AT_AGENT = "DELETED_AT_AGENT"


class SyncStatus(Model):
    """Whether the last change has taken effect."""

    action: SyncAction = SyncAction.APPLY
    """What was asked."""
    state: SyncState = SyncState.IN_QUEUE
    """`IN_QUEUE` after a change, then `UPDATED_AT_AGENT` or `ERRORED_AT_AGENT`."""
    error: str | None = None
    """Why the change has not taken effect."""
    record_version: int = 0
    """The last `recordVersion` that took effect."""
    last_synced_at: datetime | None = None
    """When it did."""
    sync_scheduled_at: datetime | None = None
    """When the last change was asked for."""

    def queued(self, *, deleting: bool) -> Self:
        return self.model_copy(
            update={
                "action": SyncAction.DELETE if deleting else SyncAction.APPLY,
                "state": SyncState.DELETING_AT_AGENT if deleting else SyncState.IN_QUEUE,
                "error": None,
                "sync_scheduled_at": now(),
            }
        )


class CheckState(StrEnum):
    # Existing clients match these spellings.
    WAITING = "yet-to-be-reconciled"
    RUNNING = "under-reconcilation"
    FAILED = "errored-during-reconcilation"
    PASSED = "finished-reconcilation"


CATCHING_UP = "CATCHING_UP"
"""The `reason` of a check that has passed, but whose findings are being brought up to date."""
CAPPED = "CAPPED"
"""The `reason` of a check that has passed, but of whose findings only a part is kept."""


class Check(Model):
    status: bool = False
    state: CheckState = CheckState.WAITING
    message: str = ""
    error: str = ""
    reason: str = ""
    """The class of a failure, for programs: `DNS`, `TLS`, `PERMISSION` and so on."""
    started_at: datetime = Field(default_factory=now)
    generation: int = 0


class CheckMeta(Model):
    """One step on the way to being ready."""

    name: str
    """The step's key in `checks`."""
    title: str
    """The step's name for people."""
    description: str | None = None
    """What the step does."""
    debug: bool = False
    """True for steps that only matter when debugging."""
    hide: bool = False
    """True for steps that a dashboard should not show."""
    is_optional: Annotated[bool | None, Internal] = None
    """True for a step that can pass with a `reason` why its work is not done."""


class RawJson(Model):
    """A JSON value."""

    raw_message: Any = Field(default=None, alias="RawMessage")
    """The value."""


class ResourceRef(Model):
    """An object in a cluster."""

    api_version: str
    """Its API group and version."""
    kind: str
    """Its kind."""
    name: str
    """Its name."""
    namespace: str = ""
    """Its namespace; empty for cluster-wide objects."""


class Failure(Model):
    """The latest error. It lasts through retries and new versions, until its check passes."""

    check: str
    message: str
    since: datetime
    """When the current series of consecutive errors began."""


class Status(Model):
    """What the server last saw."""

    is_ready: bool = False
    """True when every check has passed."""
    check_list: list[CheckMeta] = Field(default_factory=list)
    """The steps, in order."""
    checks: dict[str, Check] = Field(default_factory=dict)
    """Maps each step to `{status, state, message, error, reason, startedAt, generation}`."""
    message: RawJson | None = None
    """The error of the first failing check."""
    last_ready_generation: int | None = None
    """The last `recordVersion` at which every check passed."""
    last_reconcile_time: datetime | None = None
    """When a check last changed."""
    resources: list[ResourceRef] | None = None
    """The objects that the record put into its cluster."""
    failure: Annotated[Failure | None, Internal] = None


class ReconciledRecord(NamedRecord):
    """A record that a reconciler acts on."""

    status: Status = Field(default_factory=Status)
    """What the server last saw."""
    sync_status: SyncStatus = Field(default_factory=lambda: SyncStatus(sync_scheduled_at=now()))
    """Whether the last change has taken effect."""

    def revised(self, author: CreatedOrUpdatedBy) -> Self:
        record = super().revised(author)
        record.sync_status = self.sync_status.queued(deleting=record.marked_for_deletion)
        return record


def set_check(record: ReconciledRecord, name: str, check: Check) -> None:
    """Also keeps the record's readiness and sync status in line with its checks."""
    status = record.status
    previous = status.checks[name]
    check.generation = record.record_version
    if (check.state, check.generation) == (previous.state, previous.generation):
        check.started_at = previous.started_at
    if check != previous:
        status.checks[name] = check
        status.last_reconcile_time = now()
        _conclude(record)


def _conclude(record: ReconciledRecord) -> None:
    version = record.record_version
    status, sync, checks = record.status, record.sync_status, record.status.checks.values()
    errors = [check.error for check in checks if check.error and check.generation == version]
    status.is_ready = all(check.status for check in checks) and not record.marked_for_deletion
    status.message = RawJson(raw_message=errors[0]) if errors else None
    sync.error = errors[0] if errors else None
    status.failure = _failure(record)
    if errors:
        sync.state = SyncState.ERRORED_AT_AGENT
    elif record.marked_for_deletion:
        sync.state = SyncState.DELETING_AT_AGENT
    elif status.is_ready and all(check.generation == version for check in checks):
        sync.state, sync.last_synced_at = SyncState.UPDATED_AT_AGENT, now()
        sync.record_version = status.last_ready_generation = version
    else:
        sync.state = SyncState.IN_QUEUE


def _failure(record: ReconciledRecord) -> Failure | None:
    checks, known = record.status.checks, record.status.failure
    for name, check in checks.items():
        if check.error and check.generation == record.record_version:
            since = known.since if known else check.started_at
            return Failure(check=name, message=check.error, since=since)
    is_open = known and known.check in checks and not checks[known.check].status
    return known if is_open else None
