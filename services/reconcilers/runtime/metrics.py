"""What the metrics say about one kind's reconciler, and about the mirrors of clusters."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from typing import Any

from adapters.mongo.reconciling.leases import LeaseLost
from adapters.telemetry import metrics
from entities.base import now
from entities.clusters.cluster import ONLINE_FOR, ClusterRecord
from entities.errors import Unavailable
from entities.mirror.kinds import MIRRORED_KINDS
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.status import ReconciledRecord
from services.reconcilers.runtime.job import Job, Superseded

# The cluster withholds these objects, so there is no mirror of them that could lag.
_WITHHELD = ("PERMISSION", "NOT_FOUND")


class Result(StrEnum):
    OK = "OK"
    FAILED = "FAILED"
    INTERRUPTED = "INTERRUPTED"
    UNAVAILABLE = "UNAVAILABLE"
    INTERNAL = "INTERNAL"


class Meter:
    def __init__(self, kind: Kind[Any]) -> None:
        self._kind, self._since = kind.collection, now()
        self.jobs: set[Job[Any]] = set()
        _meters.add(self)
        # A series that begins at 1 shows no increase.
        for result in Result:
            metrics.RECONCILES.add(self._kind, result, amount=0)

    def close(self) -> None:
        _meters.discard(self)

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


def mirror_lag(cluster: ClusterRecord, moment: datetime) -> float | None:
    """None for a cluster that has never been reached, or is being deleted."""
    if cluster.last_online_at is None or cluster.marked_for_deletion:
        return None
    checks = (cluster.status.checks.get(kind.resource) for kind in MIRRORED_KINDS)
    behind = [c.started_at for c in checks if c and not c.status and c.reason not in _WITHHELD]
    return max(0, (moment - min([cluster.last_online_at, *behind])).total_seconds())


def _result(job: Job[Any], run: asyncio.Future[Any]) -> Result:
    if not run.done() or run.cancelled() or isinstance(run.exception(), Superseded | LeaseLost):
        return Result.INTERRUPTED
    if error := run.exception():
        return Result.UNAVAILABLE if isinstance(error, Unavailable) else Result.INTERNAL
    record = (job.narrowed or job).record
    has_failed = isinstance(record, ReconciledRecord) and record.sync_status.error
    return Result.FAILED if has_failed else Result.OK


def _lags() -> list[float]:
    moment = now()
    records = [(job.narrowed or job).record for each in _meters.copy() for job in each.jobs.copy()]
    lags = (mirror_lag(each, moment) for each in records if isinstance(each, ClusterRecord))
    return [lag for lag in lags if lag is not None]


_meters: set[Meter] = set()
metrics.RECONCILERS.read = lambda: len(_meters)
metrics.MIRRORED_CLUSTERS.read = lambda: len(_lags())
metrics.LAGGING_CLUSTERS.read = lambda: sum(lag >= ONLINE_FOR.total_seconds() for lag in _lags())
metrics.MIRROR_LAG.read = lambda: max(_lags(), default=0)
