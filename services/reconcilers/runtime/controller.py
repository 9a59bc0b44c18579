"""Keeps one worker running for each record of a kind.

A worker takes the record's lease and keeps it, so one replica owns a record until it stops or has
more than its share. It calls the reconciler with the record's present state, never with an event:
again whenever a caller changes the record, and after the pause that the reconciler asks for.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic

import structlog

from adapters.mongo.reconciling.leases import Lease, LeaseLost, Leases
from adapters.mongo.store import Store
from adapters.system.tasks import Backoff, race, stop, wait_for_event
from entities.base import Document
from entities.errors import Unavailable
from entities.records.kind import Kind, R
from services.reconcilers.runtime.background import Background
from services.reconcilers.runtime.batched_writes import Crowd
from services.reconcilers.runtime.job import Job, Superseded, lease_key
from services.reconcilers.runtime.metrics import Meter
from services.reconcilers.runtime.share import Claim, Share

log = structlog.get_logger()

_SCHEDULING_FIELDS = ("accountName", "clusterName", "recordVersion", "spec.hosted")


@dataclass(frozen=True)
class Reconciler(Generic[R]):
    kind: Kind[R]
    reconcile: Callable[[Job[R]], Awaitable[float | None]]
    """Returns the seconds until it should run again, or None to wait for a change."""
    interruptible: bool
    """Whether a change cancels the run in progress, or waits for it to end."""
    follows_clusters: bool = False
    """Whether a change to a cluster counts as a change to the records in that cluster, and to
    those of its account that are in none."""
    keeps_lease: bool = True
    """Whether the lease is kept while waiting for a change. Every replica reads all leases, so a
    kind with very many idle records gives them back."""
    is_movable: Callable[[Document], bool] = lambda _: False
    """Whether a record, given by its scheduling fields, may be moved to even out the replicas."""


@dataclass
class _Worker:
    id: str
    account: str
    cluster: str | None
    version: int
    """The version that the latest run started from."""
    claim: Claim
    version_run: int | None = None
    background: Background = field(default_factory=Background)

    @property
    def changed(self) -> asyncio.Event:
        return self.claim.wake


class Controller(Generic[R]):
    def __init__(self, store: Store, leases: Leases, reconciler: Reconciler[R]) -> None:
        self._store, self._reconciler = store, reconciler
        self.kind, self.share = reconciler.kind, Share(leases)
        self._crowd, self._meter = Crowd(self.kind), Meter(self.kind)
        self._workers: dict[str, _Worker] = {}
        self._tasks: set[asyncio.Future[object]] = set()

    async def resync(self, record_id: str | None = None) -> None:
        """Start and wake workers to match one record, or all of them."""
        where: Document = {"_id": record_id} if record_id else {}
        expected = {record_id} & self._workers.keys() if record_id else set(self._workers)
        found = await self._store.across_accounts(self.kind, where, _SCHEDULING_FIELDS)
        for record in found:
            if (worker := self._workers.get(record["_id"])) is None:
                place = record["accountName"], record.get("clusterName")
                key = lease_key(self.kind, record["_id"])
                claim = Claim(key, self._reconciler.is_movable(record))
                self._start(_Worker(record["_id"], *place, record["recordVersion"], claim))
            elif record["recordVersion"] > worker.version:
                worker.claim.is_urgent = True
                worker.changed.set()
        for gone in expected - {record["_id"] for record in found}:
            if worker := self._workers.get(gone):
                worker.claim.is_urgent = True
                worker.changed.set()

    def cluster_changed(self, account: str, name: str) -> None:
        self._wake(lambda worker: worker.account == account and worker.cluster in (None, name))

    def cluster_gone(self) -> None:
        """Its account is no longer known, and the records in it go by themselves."""
        self._wake(lambda worker: worker.cluster is None)

    def any_cluster_may_have_changed(self) -> None:
        self._wake(lambda _: True)

    async def stop(self) -> None:
        self._meter.close()
        await stop(*self._tasks)
        await self._crowd.stop()

    def _wake(self, is_concerned: Callable[[_Worker], bool]) -> None:
        if self._reconciler.follows_clusters:
            for worker in filter(is_concerned, self._workers.values()):
                worker.changed.set()

    def _start(self, worker: _Worker) -> None:
        self._workers[worker.id] = worker
        self.share.add(worker.claim)
        task: asyncio.Future[object] = asyncio.ensure_future(self._work(worker))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _work(self, worker: _Worker) -> None:
        try:
            await self._run_until_gone(worker)
        finally:
            await worker.background.stop()
        del self._workers[worker.id]
        await self.share.remove(worker.claim)

    async def _run_until_gone(self, worker: _Worker) -> None:
        backoff = Backoff(longest=60)
        while True:
            try:
                async with self._crowd.starts.turn():
                    worker.changed.clear()
                    held = worker.claim.lease
                    lease = await self.share.hold(worker.claim)
                    if lease is not held:
                        await worker.background.stop()
                    stored = self._store.records(self.kind, worker.account)
                    record = await stored.get({"_id": worker.id})
                if record is None:
                    return
                worker.version = record.record_version
                pause = await self._run(worker, record, lease) if lease else None
                backoff.reset()
                if lease and pause is None and not self._reconciler.keeps_lease:
                    await self.share.release(worker.claim)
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
        self._meter.note_start(record, worker.version_run)
        worker.version_run = record.record_version
        job = Job(self.kind, record, lease, self._crowd, worker.background)
        run = asyncio.ensure_future(self._reconciler.reconcile(job))
        events = [lease.lost, worker.changed] if self._reconciler.interruptible else [lease.lost]
        with self._meter.running(job, run):
            await race(run, *(event.wait() for event in events))
        return 0 if run.cancelled() else run.result()
