"""Waiting for a record to be ready or gone: what is asked, and what is answered."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Document, Model
from entities.errors import BadInput
from entities.names import Line
from entities.records.changes import CLUSTER_NAME, RecordSelector
from entities.records.status import Check, CheckState

MAX_WAIT_SECONDS = 3600


class WaitCondition(StrEnum):
    """What to wait for. `READY` means ready at the record's current `recordVersion`."""

    READY = "READY"
    DELETED = "DELETED"


class WaitOutcome(StrEnum):
    """How a wait ended. After `FAILED`, waiting longer does not help: somebody has to act."""

    REACHED = "REACHED"
    FAILED = "FAILED"
    TIMED_OUT = "TIMED_OUT"


class WaitCheckState(StrEnum):
    """How far a step has come for the record's current version."""

    WAITING = "WAITING"
    RUNNING = "RUNNING"
    FAILED = "FAILED"
    PASSED = "PASSED"


class WaitCheck(Model):
    """One step on the way to being ready or gone."""

    name: str
    """The step's key in `status.checks`."""
    title: str
    """The step's name for people."""
    state: WaitCheckState = WaitCheckState.WAITING
    """A `FAILED` step is being retried, unless it is the wait's `failedCheck`."""
    message: str = ""
    """What the step is doing, or why it failed."""
    reason: str = ""
    """The class of a failure, for programs."""
    started_at: datetime | None = None
    """Since when the step has been in this state."""


class WaitResult(Model):
    """How a wait ended, and how the record stood then."""

    outcome: WaitOutcome
    """Whether the condition was reached."""
    message: str
    """The outcome and its cause, for people."""
    record_version: int | None = None
    """The version that was judged; null once the record is gone."""
    checks: list[WaitCheck] = Field(default_factory=list)
    """The steps, in order."""
    failed_check: WaitCheck | None = None
    """The step that failed for good. Null when the wait failed because of a deletion."""


class Wait(RecordSelector):
    name: Line
    """The record's name."""
    cluster_name: Line | None = None
    """The record's cluster, for kinds whose names are unique only in one."""
    condition: Annotated[WaitCondition, Field(alias="for")] = WaitCondition.READY
    """What to wait for; `READY` by default."""
    timeout_seconds: int = Field(default=50, ge=0, le=MAX_WAIT_SECONDS)
    """At most 3,600, and 0 to look once. The default of 50 suits proxies that allow a minute."""

    def where(self) -> dict[str, str]:
        kind = self.kind.stored
        if CLUSTER_NAME in kind.key and self.cluster_name is None:
            raise BadInput.at(CLUSTER_NAME, f"is required for a {kind.noun}")
        return super().where()


def checks_of(record: Document) -> list[WaitCheck]:
    """A check of an earlier version says nothing about this one, so it counts as waiting."""
    status, steps = record.get("status") or {}, []
    for meta in status.get("checkList", ()):
        step = WaitCheck(name=meta["name"], title=meta["title"])
        check = Check.model_validate(status["checks"][step.name])
        if check.generation == record["recordVersion"]:
            step.state = WaitCheckState[CheckState(check.state).name]
            step.message, step.reason = check.error or check.message, check.reason
            step.started_at = check.started_at
        steps.append(step)
    return steps
