"""What the metrics say about one kind's reconciler."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

from adapters.mongo.reconciling.leases import LeaseLost
from adapters.telemetry import metrics
from entities.base import now
from entities.errors import Unavailable
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.status import ReconciledRecord
from services.reconcilers.runtime.job import Job, Superseded


class Result(StrEnum):
    OK = "OK"
    FAILED = "FAILED"
    INTERRUPTED = "INTERRUPTED"
    UNAVAILABLE = "UNAVAILABLE"
    INTERNAL = "INTERNAL"


class ReconcilerMetrics:
    def __init__(self, kind: Kind[Any]) -> None:
        self._kind, self._since = kind.collection, now()
        self.jobs: set[Job[Any]] = set()
        _instances.add(self)
        # A series that begins at 1 shows no increase.
        for result in Result:
            metrics.RECONCILES.add(self._kind, result, amount=0)

    def close(self) -> None:
        _instances.discard(self)

    def note_start(self, record: Record, version_before: int | None) -> None:
        """A version that is only new to this replica, after a start or a move, was not delayed."""
        if record.record_version == version_before or not isinstance(record, ReconciledRecord):
            return
        asked, checks = record.sync_status.sync_scheduled_at, record.status.checks.values()
        is_begun = any(check.generation == record.record_version for check in checks)
        if asked and asked >= self._since and not is_begun:
            metrics.RECONCILE_DELAY.observe(max(0, (now() - asked).total_seconds()), self._kind)

    @contextmanager
    def running(self, job: Job[Any], run: asyncio.Future[Any]) -> Iterator[None]:
        """Around the wait for `run`, which must have ended by then."""
        self.jobs.add(job)
        try:
            yield
        finally:
            self.jobs.remove(job)
            metrics.RECONCILES.add(self._kind, _result(job, run))


def _result(job: Job[Any], run: asyncio.Future[Any]) -> Result:
    if not run.done() or run.cancelled() or isinstance(run.exception(), Superseded | LeaseLost):
        return Result.INTERRUPTED
    if error := run.exception():
        return Result.UNAVAILABLE if isinstance(error, Unavailable) else Result.INTERNAL
    has_failed = isinstance(job.record, ReconciledRecord) and job.record.sync_status.error
    return Result.FAILED if has_failed else Result.OK


def records_in_progress() -> list[Record]:
    """The working copies of this process's running jobs."""
    return [job.record for each in _instances.copy() for job in each.jobs.copy()]


_instances: set[ReconcilerMetrics] = set()
metrics.RECONCILERS.read = lambda: len(_instances)
