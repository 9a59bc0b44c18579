"""Runs the steps of a site or a machine, shows each as a check, and spaces their attempts."""

import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from adapters.kubernetes import KubeError
from adapters.system.tasks import Backoff
from entities.clouds.cloud import CloudError, CloudFailure
from entities.records.status import CheckMeta, Progress, ReconciledRecord
from entities.timing import TIMING

_FORGET_SECONDS = 3600


class Waiting(Exception):
    """The step needs something from another record, so looking again costs no outside call."""


class Blocked(Exception):
    """The step cannot go on until somebody else acts."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass
class _Attempts:
    subject: object
    not_before: float = 0
    succeeded: bool = False
    backoff: Backoff = field(
        default_factory=lambda: Backoff(TIMING.step_longest_retry, TIMING.step_first_retry)
    )


@dataclass
class Memory:
    """What this process knows of one version of a record. Losing it costs only some calls."""

    attempts: dict[str, _Attempts] = field(default_factory=dict)
    empty_sweeps: int = 0
    used_at: float = 0


class Memories:
    def __init__(self) -> None:
        self._by_version: dict[tuple[str, int], Memory] = {}

    @contextmanager
    def of(self, record: ReconciledRecord) -> Iterator[Memory]:
        key, moment = (record.id, record.record_version), time.monotonic()
        if key not in self._by_version:
            self._by_version = {
                known: memory
                for known, memory in self._by_version.items()
                if moment - memory.used_at < _FORGET_SECONDS
            } | {key: Memory()}
        self._by_version[key].used_at = moment
        try:
            yield self._by_version[key]
        except BaseException:
            # What the steps found may not have been stored.
            self._by_version.pop(key, None)
            raise


class Steps:
    def __init__(
        self, record: ReconciledRecord, checks: Sequence[CheckMeta], memory: Memory
    ) -> None:
        self.progress, self.memory, self._record = Progress(record, checks), memory, record

    async def run(
        self,
        name: str,
        step: Callable[[], Awaitable[str | None]],
        *,
        subject: object = None,
        rest: float = 0,
        may_give_up: bool = False,
    ) -> bool:
        """Whether the step has passed. It returns its check's message.

        After a success it is left alone for `rest` seconds, and after a failure for longer each
        time. Another `subject` ends either pause.
        """
        attempts = self.memory.attempts.get(name)
        if attempts is None or attempts.subject != subject:
            attempts = _Attempts(subject)
        elif time.monotonic() < attempts.not_before:
            return attempts.succeeded
        self.memory.attempts[name] = attempts
        attempts.succeeded, pause = False, 0.0
        try:
            self.progress.passed(name, await step() or "")
            attempts.succeeded, pause = True, rest
            attempts.backoff.reset()
        except Waiting as waiting:
            self.progress.running(name, str(waiting))
        except Blocked as blocked:
            self.progress.failed(name, str(blocked), blocked.reason)
            pause = min(attempts.backoff.next(), TIMING.site_listing)
        except (CloudError, KubeError) as error:
            if error.failure is CloudFailure.PENDING:
                self.progress.running(name, str(error))
                pause = TIMING.pending_poll
            else:
                self.progress.failed(name, str(error), error.failure)
                is_final = may_give_up and error.failure is CloudFailure.INVALID
                pause = math.inf if is_final else attempts.backoff.next()
        attempts.not_before = time.monotonic() + pause
        return attempts.succeeded

    def holds(self, name: str) -> bool:
        """Whether the check has passed for this version of the record."""
        check = self._record.status.checks[name]
        return check.status and check.generation == self._record.record_version


def pending(message: str) -> CloudError:
    return CloudError(CloudFailure.PENDING, message)
