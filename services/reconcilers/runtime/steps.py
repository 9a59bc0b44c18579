"""The protocol by which every reconciler reports its steps."""

import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from adapters.system.tasks import Backoff
from entities.errors import OutsideError
from entities.records.status import (
    CATCHING_UP,
    Check,
    CheckMeta,
    CheckState,
    ReconciledRecord,
    set_check,
)
from entities.timing import TIMING


@dataclass(frozen=True)
class Outcome:
    state: CheckState
    message: str = ""
    """Viewers read it, so whatever can quote a value or a log goes into `detail`."""
    reason: str = ""
    detail: str = ""
    """For members. It is stored only by a kind that can seal it."""
    is_permanent: bool = False
    """Whether trying again is useless until somebody changes something."""
    pause: float = 0
    """The seconds for which `Steps.run` leaves a running step alone."""
    culprit: str | None = None
    """The name of the record that caused a failure."""

    @property
    def has_passed(self) -> bool:
        return self.state is CheckState.PASSED

    @property
    def has_failed(self) -> bool:
        return self.state is CheckState.FAILED

    def followed_by(self, text: str) -> Self:
        return replace(self, message=f"{self.message.rstrip('.')}. {text}")


def waiting(message: str = "") -> Outcome:
    """The step has not begun."""
    return Outcome(CheckState.WAITING, message)


def running(message: str = "", detail: str = "") -> Outcome:
    return Outcome(CheckState.RUNNING, message, detail=detail)


def pending(message: str) -> Outcome:
    """The step is running in an outside system, so each poll costs a call."""
    return Outcome(CheckState.RUNNING, message, pause=TIMING.pending_poll)


def passed(message: str = "", detail: str = "") -> Outcome:
    return Outcome(CheckState.PASSED, message, detail=detail)


def failed(message: str, reason: str = "", detail: str = "", *, permanent: bool = False) -> Outcome:
    return Outcome(CheckState.FAILED, message, reason, detail, permanent)


def outcome_of(record: ReconciledRecord, subject: str) -> Outcome:
    """For a step that waits for another record: its first failing check, or first unfinished."""
    steps = [(step, record.status.checks[step.name]) for step in record.status.check_list]
    for _, check in steps:
        if check.error and check.generation == record.record_version:
            return failed(f"{subject}: {check.error}", check.reason)
    for step, check in steps:
        if not check.status:
            doing = step.title if check.error or not check.message else check.message
            return running(f"{subject}: {doing}")
    return passed() if steps else running(f"{subject}: Queued.")


class StopStep(Exception):
    """Ends a step from a function that it calls."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


@dataclass
class _Attempts:
    inputs: object
    not_before: float = 0
    has_passed: bool = False
    backoff: Backoff = field(
        default_factory=lambda: Backoff(TIMING.step_longest_retry, TIMING.step_first_retry)
    )


@dataclass
class Memory:
    """Kept between the runs for one version of a record. Losing it may cost only some calls."""

    attempts: dict[str, _Attempts] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    first_seen: dict[str, float] = field(default_factory=dict)
    """Monotonic times, for states that must last before they count."""


def _new_check(record: ReconciledRecord, step: CheckMeta) -> Check:
    """A ready record stays ready when a newer server gives it an optional step."""
    if step.is_optional and record.status.is_ready:
        return Check(
            status=True,
            state=CheckState.PASSED,
            reason=CATCHING_UP,
            generation=record.record_version,
        )
    return Check()


class Steps:
    """Sets the record's list of checks. Those that it had under these names are kept."""

    def __init__(
        self, record: ReconciledRecord, checks: Sequence[CheckMeta], memory: Memory | None = None
    ) -> None:
        self._record, self._memory, known = record, memory or Memory(), record.status.checks
        record.status.check_list = list(checks)
        record.status.checks = {
            each.name: known.get(each.name) or _new_check(record, each) for each in checks
        }

    def report(self, name: str, outcome: Outcome) -> None:
        check = Check(status=outcome.has_passed, state=outcome.state, message=outcome.message)
        if outcome.has_failed:
            check.error = outcome.message
        check.reason = outcome.reason
        set_check(self._record, name, check)

    def has_passed(self, name: str) -> bool:
        """For this version of the record."""
        check = self._record.status.checks[name]
        return check.status and check.generation == self._record.record_version

    async def run(
        self,
        name: str,
        step: Callable[[], Awaitable[Outcome | None]],
        *,
        inputs: object = None,
        rest: float = 0,
        may_give_up: bool = False,
    ) -> bool:
        """Try a step if it is due, and report it. Returns whether it has passed; None passes it.

        After passing it is left alone for `rest` seconds, and after a failure for longer each time.
        With `may_give_up`, a permanent `OutsideError` ends the attempts. Other `inputs` than the
        last attempt's make it due at once.
        """
        attempts = self._memory.attempts.get(name)
        if attempts is None or attempts.inputs != inputs:
            attempts = self._memory.attempts[name] = _Attempts(inputs)
        elif time.monotonic() < attempts.not_before:
            return attempts.has_passed
        longest = TIMING.step_recheck
        try:
            outcome = await step() or passed()
        except StopStep as stop:
            outcome = stop.outcome
        except OutsideError as error:
            longest, is_final = math.inf, may_give_up and error.is_permanent
            refusal = failed(str(error), error.failure, permanent=is_final)
            outcome = pending(str(error)) if error.is_pending else refusal
        self.report(name, outcome)
        pause = outcome.pause
        if outcome.has_passed:
            pause = rest
            attempts.backoff.reset()
        elif outcome.has_failed:
            pause = math.inf if outcome.is_permanent else min(attempts.backoff.next(), longest)
        attempts.has_passed, attempts.not_before = outcome.has_passed, time.monotonic() + pause
        return outcome.has_passed
