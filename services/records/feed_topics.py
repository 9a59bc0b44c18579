"""What can be listened to, and what a listener is told."""

import asyncio
from dataclasses import dataclass
from itertools import islice
from typing import Any

from entities.access.rules import Scope
from entities.base import Document
from entities.errors import LimitExceeded
from entities.records.changes import RecordChangeType
from entities.records.kind import Kind

MAX_BACKLOG = 10_000
BATCH_SIZE = 100


class FellBehind(LimitExceeded):
    def __init__(self) -> None:
        super().__init__(f"More than {MAX_BACKLOG} changes were waiting. Subscribe again.")


@dataclass(frozen=True)
class Change:
    kind: Kind[Any]
    id: str
    type: RecordChangeType
    identity: Document


class Listener:
    """The changes that one reader has yet to take. Those of one record merge into one."""

    def __init__(self) -> None:
        self._pending: dict[str, Change] = {}
        self._woken = asyncio.Event()
        self._fell_behind = self._is_cut_off = False

    def tell(self, change: Change) -> None:
        earlier = self._pending.get(change.id)
        if earlier and (earlier.type, change.type) == (
            RecordChangeType.CREATED,
            RecordChangeType.UPDATED,
        ):
            change = Change(change.kind, change.id, earlier.type, change.identity)
        if earlier or len(self._pending) < MAX_BACKLOG:
            self._pending[change.id] = change
        else:
            self._fell_behind = True
        self._woken.set()

    def cut_off(self) -> None:
        self._is_cut_off = True
        self._woken.set()

    async def take(self) -> list[Change]:
        """Waits for changes. There are none once the listener is cut off from the stream."""
        while not (self._pending or self._is_cut_off):
            self._woken.clear()
            await self._woken.wait()
        if self._fell_behind:
            raise FellBehind
        return [self._pending.pop(each) for each in list(islice(self._pending, BATCH_SIZE))]


@dataclass(frozen=True)
class Topic:
    kind: Kind[Any]
    scope: Scope | None
    """None is for reconcilers: every account's records, without identities or status writes."""
    where: tuple[tuple[str, str], ...] = ()
    """Values at some of `IDENTITY_PATHS`."""
    only_new: bool = False
