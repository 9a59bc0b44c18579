"""One reconciler's hold on one version of one record."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, Generic, TypeVar

from adapters.mongo.reconciling.leases import Lease
from adapters.mongo.store import Store
from entities.base import now
from entities.events.entries import entry_about, is_public
from entities.events.event import AUDIT
from entities.events.transitions import Reported
from entities.records.kind import Kind, R
from entities.records.record import SYSTEM, Record
from services.reconcilers.runtime.background import Background
from services.reconcilers.runtime.batched_writes import Crowd
from services.records.records import finish_deletion

T = TypeVar("T")
S = TypeVar("S", bound=Record)


class Superseded(Exception):
    """The record was changed or deleted, so the work starts again from its new state."""


def lease_key(kind: Kind[Any], record_id: str) -> str:
    return f"{kind.collection}/{record_id}"


class Job(Generic[R]):
    def __init__(
        self,
        kind: Kind[R],
        record: R,
        lease: Lease,
        crowd: Crowd | None = None,
        background: Background | None = None,
    ) -> None:
        self._kind, self._lease = kind, lease
        self.crowd = crowd or Crowd(kind)
        self.background = background or Background()
        self.narrowed: Job[Any] | None = None
        """What `as_kind` last gave, which then has the working copy."""
        self._has_told_all = False
        self._published: R | None = record
        self._publishing = asyncio.Lock()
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
        """Delete the record: its work in the outside world is done."""
        await self.write(
            lambda tx: finish_deletion(tx, self._kind, self.record, unless_changed=unless_changed)
        )

    async def as_kind(self, store: Store, kind: Kind[S]) -> "Job[S] | None":
        """The same hold on the record as a narrower kind, if it is of that kind."""
        record = await store.records(kind, self.record.account_name).get({"_id": self.record.id})
        self.narrowed = (
            Job(kind, record, self._lease, self.crowd, self.background) if record else None
        )
        return self.narrowed

    async def publish(self) -> None:
        """Store what has changed in the working copy, and tell the timeline what is news."""
        async with self._publishing:
            if self.record != self._published:
                after = self.record.model_copy(deep=True)
                # A write that is cancelled may commit all the same.
                self._published = None
                self._has_told_all = await self.write(lambda tx: self._save(tx, after))
                self._published = after

    async def publish_time(self, field: str, moment: datetime) -> None:
        """Set a top-level time and `publish`. If it is all that has changed, it is stored within a
        second, together with those of other records."""
        record, published = self.record, self._published
        # The end of a spell of flapping is news that only time brings.
        is_all = self._has_told_all and record == published
        setattr(record, field, moment)
        if is_all:
            setattr(published, field, moment)
            stored = {self._kind.model.model_fields[field].alias or field: moment}
            try:
                if await self.crowd.write(self._lease, record, stored):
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
        reported = Reported.model_validate(notes)
        news = reported.news(after, now()) if is_public(self._kind) else []
        revised_notes = reported.document()
        await records.save(stored, after, notes=revised_notes if revised_notes != notes else None)
        for report in news:
            entry = entry_about(self._kind, after.document(), SYSTEM, **vars(report))
            await tx.records(AUDIT, entry.account_name).insert(entry)
        return all(topic.told is not None for topic in reported.topics)
