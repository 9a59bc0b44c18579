"""Which writes concern which listeners."""

import asyncio
from dataclasses import dataclass
from itertools import islice
from typing import Any

from adapters.mongo.changes import Write
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.changes import IDENTITY_PATHS, RecordChangeType
from entities.errors import LimitExceeded
from entities.kind import Kind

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
    account: str | None
    """None is for reconcilers: every account's records, without identities or status writes."""
    where: tuple[tuple[str, str], ...] = ()
    """Values at some of `IDENTITY_PATHS`."""
    only_new: bool = False


class Audience:
    """The listeners of one topic.

    An update or a deletion names only an id. So the identities of the topic's records are read
    once and kept current, and no write costs a read.
    """

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._where = {**dict(topic.where), **topic.kind.subset, "accountName": topic.account}
        self.listeners: set[Listener] = set()
        self._members: dict[str, Document] = {}
        self._is_loaded = topic.only_new or topic.account is None
        self._loading = asyncio.Lock()
        self._heard_meanwhile: list[Write] | None = None

    async def load(self, store: Store) -> None:
        async with self._loading:
            if self._is_loaded or self._topic.account is None:
                return
            records = store.records(self._topic.kind, self._topic.account)
            meanwhile = self._heard_meanwhile = []
            try:
                found = await records.documents(self._where, IDENTITY_PATHS)
            finally:
                self._heard_meanwhile = None
            self._members, self._is_loaded = {each["_id"]: each for each in found}, True
            for write in meanwhile:
                self.hear(write)

    def hear(self, write: Write) -> None:
        if self._heard_meanwhile is not None:
            self._heard_meanwhile.append(write)
        elif (identity := self._identity_if_concerned(write)) is not None:
            change = Change(self._topic.kind, write.id, write.type, identity)
            for listener in self.listeners:
                listener.tell(change)

    def _identity_if_concerned(self, write: Write) -> Document | None:
        if self._topic.account is None:
            return {} if write.is_new_version or write.gives_access else None
        if write.type is RecordChangeType.DELETED:
            return self._members.pop(write.id, None)
        if write.identity is None:
            return self._members.get(write.id)
        if any(value_at(write.identity, path) != value for path, value in self._where.items()):
            has_moved_away = self._members.pop(write.id, None) is not None
            return write.identity if has_moved_away else None
        if not self._topic.only_new:
            self._members[write.id] = write.identity
        return write.identity
