"""Keeps one worker running for each record of a kind.

A worker takes the record's lease and keeps it, so one replica owns a record until it stops or has
more than its share.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic

import structlog

from adapters.mongo.reconciling.leases import Lease, LeaseLost, Leases, lease_key
from adapters.mongo.store import Store
from adapters.system.tasks import Backoff, Tasks, race, stop, wait_for_event
from entities.base import Document, value_at
from entities.errors import Unavailable
from entities.records.kind import Kind, R
from services.reconcilers.runtime.job import Background, Job, Superseded
from services.reconcilers.runtime.metrics import ReconcilerMetrics
from services.reconcilers.runtime.share import LeaseState, Share
from services.reconcilers.runtime.steps import Memory
from services.reconcilers.runtime.throttle import Throttle

log = structlog.get_logger()


@dataclass(frozen=True)
class Reconciler(Generic[R]):
    kind: Kind[R]
    reconcile: Callable[[Job[R]], Awaitable[float | None]]
    """Returns the seconds until it should run again, or None to wait for a change."""
    interruptible: bool
    """Whether a change cancels the run in progress, or waits for it to end."""
    follows: Mapping[Kind[Any], str] = field(default_factory=dict)
    """Other kinds whose changes wake a record, each with the path at which the record names the one
    that it follows. A record with no name there follows all of its account's."""
    keeps_lease: bool = True
    """Whether the lease is kept while waiting for a change. Every replica reads all leases, so a
    kind with very many idle records gives them back."""
    is_movable: Callable[[Document], bool] = lambda _: False
    """Whether a record may be moved to another replica to even out the load."""
    subkind: Callable[[Document], Kind[Any]] | None = None
    """For a collection that holds several kinds: the one to read a record as."""
    paths_read: tuple[str, ...] = ()
    """What those two functions are given. They are asked once for each record."""


@dataclass
class _Worker:
    id: str
    account: str
    kind: Kind[Any]
    followed: dict[Kind[Any], str | None]
    version: int
    """The version that the latest run started from."""
    state: LeaseState
    version_run: int | None = None
    background: Background = field(default_factory=Background)
    memory: Memory | None = None

    @property
    def changed(self) -> asyncio.Event:
        return self.state.wake


class Controller(Generic[R]):
    def __init__(self, store: Store, leases: Leases, reconciler: Reconciler[R]) -> None:
        self._store, self._reconciler = store, reconciler
        self.kind, self.follows, self.share = reconciler.kind, reconciler.follows, Share(leases)
        self._throttle, self._metrics = Throttle(self.kind), ReconcilerMetrics(self.kind)
        self._paths = "accountName", "recordVersion", *reconciler.paths_read, *self.follows.values()
        self._workers: dict[str, _Worker] = {}
        self._tasks = Tasks()

    async def resync(self, record_id: str | None = None) -> None:
        """Start and wake workers to match one record, or all of them."""
        where: Document = {"_id": record_id} if record_id else {}
        expected = {record_id} & self._workers.keys() if record_id else set(self._workers)
        found = await self._store.across_accounts(self.kind, where, self._paths)
        for record in found:
            if (worker := self._workers.get(record["_id"])) is None:
                self._start(record)
            elif record["recordVersion"] > worker.version:
                worker.state.is_urgent = True
                worker.changed.set()
        for gone in expected - {record["_id"] for record in found}:
            if worker := self._workers.get(gone):
                worker.state.is_urgent = True
                worker.changed.set()

    def wake_followers(self, kind: Kind[Any], changed: Document | None) -> None:
        """None is a deleted record, whose account is unknown. Those that named it go with it."""
        account = changed["accountName"] if changed else None
        names = None, value_at(changed or {}, kind.name_path)
        for worker in self._workers.values():
            if account in (None, worker.account) and worker.followed[kind] in names:
                worker.changed.set()

    def wake_all(self) -> None:
        for worker in self._workers.values():
            worker.changed.set()

    async def stop(self) -> None:
        self._metrics.close()
        await stop(*self._tasks)
        await self._throttle.stop()

    def _start(self, record: Document) -> None:
        reconciler, record_id = self._reconciler, record["_id"]
        self._workers[record_id] = worker = _Worker(
            record_id,
            record["accountName"],
            reconciler.subkind(record) if reconciler.subkind else self.kind,
            {kind: value_at(record, path) for kind, path in self.follows.items()},
            record["recordVersion"],
            LeaseState(lease_key(self.kind, record_id), reconciler.is_movable(record)),
        )
        self.share.add(worker.state)
        self._tasks.start(self._work(worker))

    async def _work(self, worker: _Worker) -> None:
        try:
            await self._run_until_gone(worker)
        finally:
            await worker.background.stop()
        del self._workers[worker.id]
        await self.share.remove(worker.state)

    async def _run_until_gone(self, worker: _Worker) -> None:
        backoff = Backoff(longest=60)
        while True:
            try:
                async with self._throttle.starts.slot():
                    worker.changed.clear()
                    held = worker.state.lease
                    lease = await self.share.hold(worker.state)
                    if lease is not held:
                        await worker.background.stop()
                    stored = self._store.records(worker.kind, worker.account)
                    record = await stored.get({"_id": worker.id})
                if record is None:
                    return
                worker.version = record.record_version
                pause = await self._run(worker, record, lease) if lease else None
                backoff.reset()
                if lease and pause is None and not self._reconciler.keeps_lease:
                    await self.share.release(worker.state)
            except (Superseded, LeaseLost):
                pause = 0
            except Unavailable:
                pause = min(backoff.next(), 5)
            except Exception:
                log.exception("reconciler failed", kind=self.kind.name, id=worker.id)
                pause = backoff.next()
            if pause != 0:
                await worker.background.stop()
            await wait_for_event(worker.changed, pause)

    async def _run(self, worker: _Worker, record: R, lease: Lease) -> float | None:
        self._metrics.note_start(record, worker.version_run)
        # Keep a run's memory only if it returns: otherwise its findings may not have been stored.
        memory = worker.memory if worker.version_run == record.record_version else None
        worker.version_run, worker.memory = record.record_version, None
        job = Job(
            worker.kind, record, lease, self._throttle, worker.background, memory, worker.changed
        )
        run = asyncio.ensure_future(self._reconciler.reconcile(job))
        events = [lease.lost, worker.changed] if self._reconciler.interruptible else [lease.lost]
        with self._metrics.running(job, run):
            await race(run, *(event.wait() for event in events))
        if run.cancelled():
            return 0
        pause, worker.memory = run.result(), job.memory
        return pause
