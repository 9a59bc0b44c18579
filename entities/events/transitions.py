"""Which changes of a record's status become events.

Each check, the phase and readiness are compared with their last event. So heartbeats, retries that
fail again and restarts add nothing. One that keeps changing is reported once as flapping, and then
not until it has been steady for a while.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from pydantic import Field

from entities.base import Model
from entities.events.event import AuditAction, FieldChange
from entities.records.record import Record
from entities.records.status import CAPPED, CATCHING_UP, CheckState, ReconciledRecord
from entities.rollouts.progress import RolloutPhase, RolloutProgress

MAX_CHANGES_IN_A_ROW = 6
STEADY_AFTER = timedelta(minutes=10)
_OF_ROLLOUTS = {
    RolloutPhase.AWAITING_APPROVAL: AuditAction.ROLLOUT_WAITING,
    RolloutPhase.WAITING: AuditAction.ROLLOUT_WAITING,
    RolloutPhase.FAILED: AuditAction.ROLLOUT_FAILED,
    RolloutPhase.ROLLING_BACK: AuditAction.ROLLOUT_FAILED,
    RolloutPhase.ROLLED_BACK: AuditAction.ROLLOUT_FAILED,
    RolloutPhase.COMPLETED: AuditAction.ROLLOUT_COMPLETED,
}


@dataclass(frozen=True)
class Transition:
    action: AuditAction
    message: str = ""
    check: str | None = None
    reason: str | None = None
    changes: list[FieldChange] = field(default_factory=list)


@dataclass(frozen=True)
class _Finding:
    topic: str
    """Such as `The phase`. The message about its flapping begins with it."""
    state: str
    report: Transition
    is_baseline: bool = False
    """Whether it is no event as a topic's first state."""


class _Topic(Model):
    name: str
    state: str = ""
    changed_at: datetime
    version: int
    changes_in_a_row: int = 0
    shown: str | None = Field(default=None, alias="told")
    """The state that the timeline shows; None after a report of flapping."""


class TimelineState(Model):
    """The states that a record's last events reported. It is stored with the record."""

    topics: list[_Topic] = Field(default_factory=list)

    def new_events(self, record: Record, moment: datetime) -> list[Transition]:
        """The events to add to the timeline. Marks their states as reported."""
        found = (self._consider(each, record.record_version, moment) for each in _findings(record))
        return [each for each in found if each]

    def _consider(self, finding: _Finding, version: int, moment: datetime) -> Transition | None:
        topic = next((each for each in self.topics if each.name == finding.topic), None)
        if topic is None:
            topic = _Topic(name=finding.topic, changed_at=moment, version=version)
            self.topics.append(topic)
            if finding.is_baseline:
                topic.state = topic.shown = finding.state
        if topic.version != version or moment - topic.changed_at >= STEADY_AFTER:
            topic.version, topic.changes_in_a_row = version, 0
        if topic.state != finding.state:
            topic.state, topic.changed_at = finding.state, moment
            topic.changes_in_a_row += 1
        shown = topic.shown
        topic.shown = finding.state if topic.changes_in_a_row <= MAX_CHANGES_IN_A_ROW else None
        if topic.shown == shown:
            return None
        if topic.shown is None:
            return _flapping(finding)
        changes = [each.model_copy(update={"before": shown}) for each in finding.report.changes]
        return replace(finding.report, changes=changes)


def _flapping(finding: _Finding) -> Transition:
    message = (
        f"{finding.topic} keeps changing. Further changes are left out until it has been steady "
        f"for {STEADY_AFTER.seconds // 60} minutes; the record shows its present state."
    )
    return Transition(AuditAction.FLAPPING, message, finding.report.check)


def _findings(record: Record) -> Iterator[_Finding]:
    if isinstance(record, ReconciledRecord):
        yield from _checks(record)
    yield from _phase(record)
    yield from _rollout(record)
    if isinstance(record, ReconciledRecord) and not record.marked_for_deletion:
        yield from _readiness(record)


def _checks(record: ReconciledRecord) -> Iterator[_Finding]:
    for step in record.status.check_list:
        check, topic = record.status.checks[step.name], f"The check {step.name!r}"
        if check.generation != record.record_version:
            continue
        is_optional = bool(step.is_optional)
        if check.state is CheckState.PASSED and is_optional and check.reason:
            if check.reason not in (CATCHING_UP, CAPPED):
                report = Transition(
                    AuditAction.CHECK_FAILED, check.message, step.name, check.reason
                )
                yield _Finding(topic, f"withheld: {check.reason}", report, is_baseline=True)
        elif check.state is CheckState.PASSED:
            report = Transition(AuditAction.CHECK_PASSED, check.message or step.title, step.name)
            yield _Finding(topic, "passed", report, is_baseline=is_optional)
        elif check.state is CheckState.FAILED:
            # Not its message, which may hold a count or a time.
            state = f"failed at {check.generation}: {check.reason}"
            report = Transition(
                AuditAction.CHECK_FAILED, check.error, step.name, check.reason or None
            )
            yield _Finding(topic, state, report)


def _phase(record: Record) -> Iterator[_Finding]:
    for prefix, holder, words in (
        ("", record, "message"),
        ("status.", getattr(record, "status", None), "reason"),
    ):
        if phase := getattr(holder, "phase", None):
            change = FieldChange(path=f"{prefix}phase", after=str(phase))
            message = getattr(holder, words, None) or ""
            report = Transition(AuditAction.PHASE_CHANGED, message, changes=[change])
            yield _Finding("The phase", str(phase), report)


def _rollout(record: Record) -> Iterator[_Finding]:
    progress = getattr(getattr(record, "status", None), "rollout", None)
    if isinstance(progress, RolloutProgress) and (action := _OF_ROLLOUTS.get(progress.phase)):
        stages = [each.name for each in progress.stages if each.phase is progress.phase]
        wait = (progress.phase, *stages) if action is AuditAction.ROLLOUT_WAITING else ()
        state = " ".join([action, str(progress.revision), str(progress.retries), *wait])
        report = Transition(action, progress.message, reason=progress.phase.name)
        yield _Finding("The rollout", state, report)


def _readiness(record: ReconciledRecord) -> Iterator[_Finding]:
    """No `not_ready` event is due while a new version is merely being applied."""
    status, version = record.status, record.record_version
    was_ready_as_it_is = status.last_ready_generation == version
    if status.is_ready:
        if was_ready_as_it_is:
            yield _Finding("Readiness", f"ready at {version}", Transition(AuditAction.READY))
    elif was_ready_as_it_is or (status.failure and status.last_ready_generation):
        cause = status.failure.message if status.failure else ""
        yield _Finding("Readiness", "not ready", Transition(AuditAction.NOT_READY, cause))
