"""How a step stands, often in the words of the site or machine that it waits for."""

from dataclasses import dataclass, replace
from typing import Self

from entities.clouds.cloud import CloudFailure
from entities.records.status import CheckState, Progress, ReconciledRecord


@dataclass(frozen=True)
class Outcome:
    state: CheckState
    message: str = ""
    reason: str = ""
    is_permanent: bool = False
    machine: str | None = None
    """The one whose console may explain a failure."""

    @classmethod
    def of(cls, record: ReconciledRecord, subject: str) -> Self:
        """The record's first failing check, or else the first that it has yet to pass."""
        status = record.status
        steps = [(step, status.checks[step.name]) for step in status.check_list]
        for _, check in steps:
            if check.error and check.generation == record.record_version:
                is_permanent = check.reason == CloudFailure.INVALID
                message = f"{subject}: {check.error}"
                return cls(CheckState.FAILED, message, check.reason, is_permanent)
        for step, check in steps:
            if not check.status:
                doing = step.title if check.error or not check.message else check.message
                return cls(CheckState.RUNNING, f"{subject}: {doing}")
        return cls(CheckState.PASSED) if steps else cls(CheckState.RUNNING, f"{subject}: Queued.")

    @property
    def has_passed(self) -> bool:
        return self.state is CheckState.PASSED

    def followed_by(self, text: str) -> Self:
        return replace(self, message=f"{self.message.rstrip('.')}. {text}")

    def report(self, progress: Progress, step: str) -> None:
        if self.state is CheckState.FAILED:
            progress.failed(step, self.message, self.reason)
        elif self.state is CheckState.RUNNING:
            progress.running(step, self.message)
        elif self.state is CheckState.WAITING:
            progress.waiting(step, self.message)
        else:
            progress.passed(step, self.message)


PASSED = Outcome(CheckState.PASSED)
PAUSED = Outcome(CheckState.WAITING, "The cluster is paused.")


def running(message: str) -> Outcome:
    return Outcome(CheckState.RUNNING, message)
