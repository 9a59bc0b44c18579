"""Which writes concern which listeners."""

import asyncio
from collections.abc import Hashable, Iterator

from adapters.mongo.reconciling.changes import Write
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.records.changes import IDENTITY_PATHS, RecordChangeType
from entities.records.conditions import matches
from entities.records.kind import CLUSTER_NAME
from entities.registry import RecordKind
from services.records.feed_topics import Change, Listener, Topic

_EVERY_WRITE = None
_MOST_TELLING_FIRST = (
    *(kind.stored.name_path for kind in RecordKind),
    CLUSTER_NAME,
    *IDENTITY_PATHS,
)


class Audiences:
    """Those of one collection. A write is offered only to the ones that it may concern: those that
    know its record, and those whose most telling condition its identity meets."""

    def __init__(self) -> None:
        self._by_topic: dict[Topic, Audience] = {}
        self._by_clue: dict[Hashable, set[Audience]] = {}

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
            for clue in audience.clues():
                self.unfile(clue, audience)

    def offer(self, write: Write) -> None:
        clues: list[Hashable] = [_EVERY_WRITE, write.id]
        if identity := write.identity:
            values = ((path, value_at(identity, path)) for path in IDENTITY_PATHS)
            account = identity.get("accountName")
            clues += [(account, *each) for each in values if isinstance(each[1], str)]
        for audience in {each for clue in clues for each in self._by_clue.get(clue, ())}:
            audience.hear(write)

    def file(self, clue: Hashable, audience: "Audience") -> None:
        self._by_clue.setdefault(clue, set()).add(audience)

    def unfile(self, clue: Hashable, audience: "Audience") -> None:
        filed = self._by_clue.get(clue, set())
        filed.discard(audience)
        if not filed:
            self._by_clue.pop(clue, None)


class Audience:
    """The listeners of one topic.

    An update or a deletion names only an id. So the identities of the topic's records are read
    once and kept current, and no write costs a read.
    """

    def __init__(self, topic: Topic, index: Audiences) -> None:
        self._topic, self._index = topic, index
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
        index.file(self._condition(), self)

    def clues(self) -> list[Hashable]:
        return [self._condition(), *self._members]

    async def load(self, store: Store) -> None:
        async with self._loading:
            if self._is_loaded or self._topic.scope is None:
                return
            records = store.records(self._topic.kind, self._topic.scope)
            meanwhile = self._heard_meanwhile = []
            self._index.file(_EVERY_WRITE, self)
            try:
                found = await records.documents(self._where, IDENTITY_PATHS)
            finally:
                self._heard_meanwhile = None
                self._index.unfile(_EVERY_WRITE, self)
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
        path = next((each for each in _MOST_TELLING_FIRST if each in chosen), "accountName")
        return self._topic.scope.account, path, self._where[path]

    def _identity_if_concerned(self, write: Write) -> Document | None:
        if self._topic.scope is None:
            return {} if write.is_new_version or write.gives_access else None
        if write.type is RecordChangeType.DELETED:
            return self._dismiss(write.id)
        if write.identity is None:
            return self._members.get(write.id)
        if not matches(write.identity, self._visible):
            return self._dismiss(write.id)
        if not matches(write.identity, self._where):
            has_moved_away = self._dismiss(write.id) is not None
            return write.identity if has_moved_away else None
        if not self._topic.only_new:
            self._admit(write.id, write.identity)
        return write.identity

    def _admit(self, record_id: str, identity: Document) -> None:
        self._members[record_id] = identity
        self._index.file(record_id, self)

    def _dismiss(self, record_id: str) -> Document | None:
        self._index.unfile(record_id, self)
        return self._members.pop(record_id, None)
