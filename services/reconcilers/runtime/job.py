"""One run of a reconciler on one version of one record."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Generic, Protocol, TypeVar

from adapters.mongo.reconciling.leases import Lease
from adapters.mongo.store import Store
from adapters.system.tasks import stop
from entities.base import now
from entities.events.entries import entry_about, is_public
from entities.events.event import AUDIT
from entities.events.transitions import TimelineState
from entities.records.kind import Kind, R
from entities.records.record import SYSTEM
from services.reconcilers.runtime.steps import Memory
from services.reconcilers.runtime.throttle import Throttle
from services.records.records import finish_deletion

T = TypeVar("T")


class Superseded(Exception):
    """The record was changed or deleted, so the work starts again from its new state."""


class Work(Protocol):
    async def run(self) -> None: ...


class Background:
    """One task that carries on while a change to the record restarts its reconciler.

    The controller stops it unless the next run follows at once, under the same lease. That run
    decides whether the work still suits the record.
    """

    def __init__(self) -> None:
        self._running: tuple[Work, asyncio.Future[object]] | None = None

    @property
    def work(self) -> Work | None:
        return self._running[0] if self._running and not self._running[1].done() else None

    async def start(self, work: Work) -> None:
        await self.stop()
        task: asyncio.Future[object] = asyncio.ensure_future(work.run())
        self._running = work, task

    async def wait(self) -> None:
        """Raises what the work raised. Cancelling this leaves the work running."""
        if self._running:
            task = self._running[1]
            await asyncio.wait([task])
            task.result()

    async def stop(self) -> None:
        if self._running:
            await stop(self._running[1])
            self._running = None


class Job(Generic[R]):
    def __init__(
        self,
        kind: Kind[R],
        record: R,
        lease: Lease,
        throttle: Throttle | None = None,
        background: Background | None = None,
        memory: Memory | None = None,
        woken: asyncio.Event | None = None,
    ) -> None:
        self._kind, self._lease = kind, lease
        self.throttle = throttle or Throttle(kind)
        self.background = background or Background()
        self.memory = memory or Memory()
        self.woken = woken or asyncio.Event()
        """Set once the record, or one that it follows, may have changed. Only for waiting on."""
        self._publishing = asyncio.Lock()
        self._start_from(record)

    def _start_from(self, record: R) -> None:
        self._is_timeline_current = False
        self._published: R | None = record
        self.record = record.model_copy(deep=True)
        """The reconciler's working copy."""

    async def write(self, change: Callable[[Store], Awaitable[T]]) -> T:
        """A transaction that commits only while the lease is held."""
        return await self._lease.fenced(change)

    async def act(self, change: Callable[[Store], Awaitable[T]]) -> T:
        """A `write` that also commits only while the record is at this version."""
        record = self.record

        async def guarded(tx: Store) -> T:
            this_version = {"_id": record.id, "recordVersion": record.record_version}
            if not await tx.records(self._kind, record.account_name).set(this_version, {}):
                raise Superseded
            return await change(tx)

        return await self.write(guarded)

    async def forget(self, *, unless_changed: bool = False) -> None:
        """Delete the record, once its outside resources are gone."""
        await self.write(
            lambda tx: finish_deletion(tx, self._kind, self.record, unless_changed=unless_changed)
        )

    async def reload(self, store: Store) -> None:
        """Carry on with a new working copy, of the record's latest version."""
        records = store.records(self._kind, self.record.account_name)
        if (record := await records.get({"_id": self.record.id})) is None:
            raise Superseded
        self._start_from(record)

    async def publish(self) -> None:
        """Store what has changed in the working copy, and add the events that follow from it."""
        async with self._publishing:
            if self.record != self._published:
                after = self.record.model_copy(deep=True)
                # A write that is cancelled may commit all the same.
                self._published = None
                self._is_timeline_current = await self.write(lambda tx: self._save(tx, after))
                self._published = after

    async def publish_time(self, field: str, moment: datetime) -> None:
        """Set a top-level time and `publish`. If it is all that has changed, it is stored within a
        second, together with those of other records."""
        record, published = self.record, self._published
        # Only `publish` notices that a flapping check has been steady long enough for an event.
        can_batch = self._is_timeline_current and record == published
        setattr(record, field, moment)
        if can_batch:
            setattr(published, field, moment)
            stored = {self._kind.model.model_fields[field].alias or field: moment}
            try:
                if await self.throttle.write_batched(self._lease, record, stored):
                    return
            except asyncio.CancelledError:
                self._published = None
                raise
            self._published = None
        await self.publish()

    async def _save(self, tx: Store, after: R) -> bool:
        """Returns whether the timeline now shows the record's whole state."""
        records = tx.records(self._kind, after.account_name)
        this_version = {"_id": after.id, "recordVersion": after.record_version}
        if (found := await records.get_with_notes(this_version)) is None:
            raise Superseded
        stored, notes = found
        timeline = TimelineState.model_validate(notes)
        events = timeline.new_events(after, now()) if is_public(self._kind) else []
        revised_notes = timeline.document()
        await records.save(stored, after, notes=revised_notes if revised_notes != notes else None)
        for event in events:
            entry = entry_about(self._kind, after.document(), SYSTEM, **vars(event))
            await tx.records(AUDIT, entry.account_name).insert(entry)
        return all(topic.shown is not None for topic in timeline.topics)
