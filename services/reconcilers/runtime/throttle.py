"""Limits and batching that the jobs of one kind share, so that a thousand of them still leave the
process time to answer requests."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import structlog

from adapters.mongo.reconciling.leases import Lease
from adapters.mongo.store import Store
from adapters.system.tasks import Tasks, stop
from entities.base import Document
from entities.errors import Unavailable
from entities.records.kind import Kind
from entities.records.record import Record
from entities.timing import TIMING

log = structlog.get_logger()


class ConcurrencyLimiter:
    """A slot is held for `max_hold` seconds at most, so tasks that wait for a dead peer do not keep
    the others out. Time spent `working` always counts."""

    def __init__(self, at_once: int, max_hold: float) -> None:
        self._at_once, self._max_hold = at_once, max_hold
        self._busy = 0
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._busy >= self._at_once:
                self._freed.clear()
                await self._freed.wait()
        with ExitStack() as counted:
            counted.enter_context(self.working())
            timer = asyncio.get_running_loop().call_later(self._max_hold, counted.close)
            try:
                yield
            finally:
                timer.cancel()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self._freed.set()


@dataclass(frozen=True)
class _Write:
    lease: Lease
    record: Record
    fields: Document
    is_stored: asyncio.Future[bool] = field(default_factory=asyncio.Future)


class Throttle:
    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self.starts = ConcurrencyLimiter(at_once=8, max_hold=0.1)
        """For a job's first steps. They never queue behind `bulk`."""
        self.bulk = ConcurrencyLimiter(at_once=8, max_hold=0.1)
        """For reading and storing many objects."""
        self._batch: list[_Write] = []
        self._tasks = Tasks()

    async def write_batched(self, lease: Lease, record: Record, fields: Document) -> bool:
        """Set paths of a record, fenced and at its version, in one transaction with other jobs'
        writes. On False, repeat the write on its own, which raises the actual error."""
        write = _Write(lease, record, fields)
        if not self._batch:
            self._tasks.start(self._write_soon())
        self._batch.append(write)
        return await write.is_stored

    async def stop(self) -> None:
        await stop(*self._tasks)

    async def _write_soon(self) -> None:
        await asyncio.sleep(TIMING.write_batch)
        batch, self._batch = self._batch, []
        # Waiting for one busy lease would hold up the writes under all the others.
        ready = {
            each.lease: each
            for each in batch
            if not (each.is_stored.done() or each.lease.is_in_use)
        }
        is_stored = bool(ready) and await self._store(list(ready.values()))
        for each in batch:
            if not each.is_stored.done():
                each.is_stored.set_result(is_stored and ready.get(each.lease) is each)

    async def _store(self, writes: list[_Write]) -> bool:
        by_account = defaultdict(list)
        for each in writes:
            this_version = {"_id": each.record.id, "recordVersion": each.record.record_version}
            by_account[each.record.account_name].append((this_version, each.fields))

        async def change(tx: Store) -> bool:
            for account, changes in by_account.items():
                if await tx.records(self._kind, account).set_each(changes) < len(changes):
                    return False
            return True

        try:
            return await Lease.fenced_together([each.lease for each in writes], change)
        except Unavailable:
            return False
        except Exception:
            log.exception("a shared write failed", kind=self._kind.name)
            return False
