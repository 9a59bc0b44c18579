"""What the jobs of one kind share, so that a thousand of them cost little more than a few."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import structlog

from adapters.mongo.reconciling.leases import Lease
from adapters.mongo.store import Store
from adapters.system.tasks import stop
from entities.base import Document
from entities.errors import Unavailable
from entities.records.kind import Kind
from entities.records.record import Record
from entities.timing import TIMING
from services.reconcilers.runtime.limiter import ConcurrencyLimiter

log = structlog.get_logger()


@dataclass(frozen=True)
class _Write:
    lease: Lease
    record: Record
    fields: Document
    is_stored: asyncio.Future[bool] = field(default_factory=asyncio.Future)


class Crowd:
    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self.starts = ConcurrencyLimiter(at_once=8, patience=0.1)
        """For a job's first steps. They never queue behind `bulk`."""
        self.bulk = ConcurrencyLimiter(at_once=8, patience=0.1)
        """For reading and storing many objects."""
        self._gathered: list[_Write] = []
        self._tasks: set[asyncio.Future[object]] = set()

    async def write(self, lease: Lease, record: Record, fields: Document) -> bool:
        """Set paths of a record, fenced and at its version, in one transaction with the other
        writes of that moment. After False, the caller writes alone and so learns why."""
        write = _Write(lease, record, fields)
        if not self._gathered:
            task: asyncio.Future[object] = asyncio.ensure_future(self._write_soon())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._gathered.append(write)
        return await write.is_stored

    async def stop(self) -> None:
        await stop(*self._tasks)

    async def _write_soon(self) -> None:
        await asyncio.sleep(TIMING.write_batch)
        gathered, self._gathered = self._gathered, []
        # Waiting for one busy lease would hold up the writes under all the others.
        ready = {
            each.lease: each
            for each in gathered
            if not (each.is_stored.done() or each.lease.is_in_use)
        }
        is_stored = bool(ready) and await self._store(list(ready.values()))
        for each in gathered:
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
