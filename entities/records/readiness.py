"""Whether a stored record is ready, and whether it has failed permanently."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from entities.base import Document, Model
from entities.records.status import Check, CheckState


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


@dataclass(frozen=True)
class Readiness:
    is_ready: bool
    checks: list[WaitCheck]
    failure: WaitCheck | None = None
    """The check that will not pass unless somebody acts."""


def always_ready(_record: Document) -> Readiness:
    """For a kind that no reconciler acts on."""
    return Readiness(is_ready=True, checks=[])


def by_checks(is_final: Callable[[Document, WaitCheck], bool]) -> Callable[[Document], Readiness]:
    """Most failing checks are retried. `is_final` tells which the reconciler has given up on."""

    def readiness(record: Document) -> Readiness:
        status, checks = record["status"], _checks_of(record)
        is_current = status.get("lastReadyGeneration") == record["recordVersion"]
        failing = (each for each in checks if each.state is WaitCheckState.FAILED)
        final = next((each for each in failing if is_final(record, each)), None)
        return Readiness(status["isReady"] and is_current, checks, final)

    return readiness


def _checks_of(record: Document) -> list[WaitCheck]:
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
