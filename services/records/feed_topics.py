"""The change feed's topics and listeners, and which writes concern which of them."""

import asyncio
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from adapters.mongo.reconciling.changes import Write
from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document, value_at
from entities.errors import LimitExceeded
from entities.records.changes import IDENTITY_PATHS, RecordChangeType
from entities.records.conditions import matches
from entities.records.kind import CLUSTER_NAME, Kind
from entities.registry import RecordKind

MAX_BACKLOG = 10_000
BATCH_SIZE = 100
_EVERY_WRITE = None
_MOST_SELECTIVE_FIRST = (
    *(kind.stored.name_path for kind in RecordKind),
    CLUSTER_NAME,
    *IDENTITY_PATHS,
)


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
    """The changes that one reader has not taken yet, merged by record."""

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


class Audiences:
    """Those of one collection. A write is offered only to the ones that it may concern: those that
    know its record, and those whose most selective condition its identity meets."""

    def __init__(self) -> None:
        self._by_topic: dict[Topic, Audience] = {}
        self._by_key: dict[Hashable, set[Audience]] = {}

    def __iter__(self) -> Iterator["Audience"]:
        return iter(self._by_topic.values())

    def join(self, topic: Topic, listener: Listener) -> "Audience":
        if topic not in self._by_topic:
            self._by_topic[topic] = Audience(topic, self)
        self._by_topic[topic].listeners.add(listener)
        return self._by_topic[topic]

    def leave(self, topic: Topic, listener: Listener) -> None:
        audience = self._by_topic[topic]
        audience.listeners.remove(listener)
        if not audience.listeners:
            del self._by_topic[topic]
            for key in audience.index_keys():
                self.unindex(key, audience)

    def offer(self, write: Write) -> None:
        keys: list[Hashable] = [_EVERY_WRITE, write.id]
        if identity := write.identity:
            values = ((path, value_at(identity, path)) for path in IDENTITY_PATHS)
            account = identity.get("accountName")
            keys += [(account, *each) for each in values if isinstance(each[1], str)]
        for audience in {each for key in keys for each in self._by_key.get(key, ())}:
            audience.hear(write)

    def index(self, key: Hashable, audience: "Audience") -> None:
        self._by_key.setdefault(key, set()).add(audience)

    def unindex(self, key: Hashable, audience: "Audience") -> None:
        indexed = self._by_key.get(key, set())
        indexed.discard(audience)
        if not indexed:
            self._by_key.pop(key, None)


class Audience:
    """The listeners of one topic.

    An update or a deletion names only an id. So the identities of the topic's records are read
    once and kept current, and no write costs a read.
    """

    def __init__(self, topic: Topic, audiences: Audiences) -> None:
        self._topic, self._audiences = topic, audiences
        self._where = dict(topic.where) | topic.kind.subset
        self._visible: Document = {}
        if topic.scope:
            self._where["accountName"] = topic.scope.account
            self._visible = topic.scope.visible(topic.kind)
        self.listeners: set[Listener] = set()
        self._members: dict[str, Document] = {}
        self._is_loaded = topic.only_new or topic.scope is None
        self._loading = asyncio.Lock()
        self._heard_meanwhile: list[Write] | None = None
        audiences.index(self._condition(), self)

    def index_keys(self) -> list[Hashable]:
        return [self._condition(), *self._members]

    async def load(self, store: Store) -> None:
        async with self._loading:
            if self._is_loaded or self._topic.scope is None:
                return
            records = store.records(self._topic.kind, self._topic.scope)
            meanwhile = self._heard_meanwhile = []
            self._audiences.index(_EVERY_WRITE, self)
            try:
                found = await records.documents(self._where, IDENTITY_PATHS)
            finally:
                self._heard_meanwhile = None
                self._audiences.unindex(_EVERY_WRITE, self)
            for each in found:
                self._admit(each["_id"], each)
            self._is_loaded = True
            for write in meanwhile:
                self.hear(write)

    def hear(self, write: Write) -> None:
        if self._heard_meanwhile is not None:
            self._heard_meanwhile.append(write)
        elif (identity := self._identity_if_concerned(write)) is not None:
            change = Change(self._topic.kind, write.id, write.type, identity)
            for listener in self.listeners:
                listener.tell(change)

    def _condition(self) -> Hashable:
        if self._topic.scope is None:
            return _EVERY_WRITE
        chosen = dict(self._topic.where)
        path = next((each for each in _MOST_SELECTIVE_FIRST if each in chosen), "accountName")
        return self._topic.scope.account, path, self._where[path]

    def _identity_if_concerned(self, write: Write) -> Document | None:
        if self._topic.scope is None:
            return {} if write.is_new_version or write.gives_access else None
        if write.type is RecordChangeType.DELETED:
            return self._remove_member(write.id)
        if write.identity is None:
            return self._members.get(write.id)
        if not matches(write.identity, self._visible):
            return self._remove_member(write.id)
        if not matches(write.identity, self._where):
            has_moved_away = self._remove_member(write.id) is not None
            return write.identity if has_moved_away else None
        if not self._topic.only_new:
            self._admit(write.id, write.identity)
        return write.identity

    def _admit(self, record_id: str, identity: Document) -> None:
        self._members[record_id] = identity
        self._audiences.index(record_id, self)

    def _remove_member(self, record_id: str) -> Document | None:
        self._audiences.unindex(record_id, self)
        return self._members.pop(record_id, None)
