"""Tells reconcilers, waiters and subscribers of changed records, from one change stream for each
process. The stream is open while anybody listens."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from contextvars import Context
from functools import partial
from typing import Any, TypeVar

import structlog

from adapters.mongo.reconciling.changes import ChangeStream, HistoryLost
from adapters.mongo.store import Store
from adapters.system.tasks import Tasks
from entities.errors import Unavailable
from entities.registry import KINDS
from entities.timing import TIMING
from services.records.feed_topics import Audience, Audiences, Change, Listener, Topic
from services.records.shared_reads import SharedReads

log = structlog.get_logger()

T = TypeVar("T")


async def retry_outages(read: Callable[[], Awaitable[T]]) -> T:
    """Try until the database answers."""
    while True:
        with suppress(Unavailable):
            return await read()
        await asyncio.sleep(TIMING.feed_retry)


def _cancel_surely(task: asyncio.Future[Any]) -> None:
    """The driver can drop a cancellation until its call ends, and a stream's call never ends."""
    if task.cancel():
        task.get_loop().call_later(TIMING.feed_retry, _cancel_surely, task)


class RecordFeed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._audiences: defaultdict[str, Audiences] = defaultdict(Audiences)
        """By collection."""
        self._followers: Counter[str | None] = Counter()
        self._reader: asyncio.Future[None] | None = None
        self._tasks = Tasks()
        self._is_streaming = asyncio.Event()
        self._reads: SharedReads[Any] = SharedReads(self._start)
        self.stopping = asyncio.Event()
        """Set when the server begins to stop, so that waiters do not hold it up."""

    async def follow(self, *topics: Topic) -> AsyncGenerator[list[Change] | None, None]:
        """Yields None when the follower should read the present state: first, and again after any
        gap. Every later change comes in a batch. An outage of the database is waited out.

        The topics are of one scope. Raises `FellBehind` if batches are taken too slowly.
        """
        with self._counted(scope.account if (scope := topics[0].scope) else None):
            while True:
                await self._is_streaming.wait()
                listener = Listener()
                with self._joined(topics, listener) as audiences:
                    for audience in audiences:
                        await retry_outages(partial(audience.load, self._store))
                    yield None
                    while changes := await listener.take():
                        yield changes

    async def shared(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """All who were woken by one change and give the same key share one read, so none may
        alter what it gets. An outage is waited out."""
        result: T = await self._reads.read(key, partial(retry_outages, read))
        return result

    async def close(self) -> None:
        self.stopping.set()
        for task in self._tasks:
            _cancel_surely(task)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @contextmanager
    def _counted(self, account: str | None) -> Iterator[None]:
        self._followers[account] += 1
        self._reader = self._reader or self._start(self._keep_reading())
        try:
            yield
        finally:
            self._followers[account] -= 1
            if not self._followers.total():
                _cancel_surely(self._reader)
                self._reader = None
                self._is_streaming.clear()

    @contextmanager
    def _joined(self, topics: Sequence[Topic], listener: Listener) -> Iterator[list[Audience]]:
        homes = {topic: self._audiences[topic.kind.collection] for topic in topics}
        joined = [home.join(topic, listener) for topic, home in homes.items()]
        try:
            yield joined
        finally:
            for topic, home in homes.items():
                home.leave(topic, listener)

    async def _keep_reading(self) -> None:
        stream: ChangeStream | None = None
        has_warned = False
        while True:
            try:
                if stream is None:
                    stream = await ChangeStream.from_now(self._store.database, KINDS)
                    self._is_streaming.set()
                async with aclosing(stream.writes()) as writes:
                    async for write in writes:
                        self._audiences[write.collection].offer(write)
                        has_warned = False
            except Unavailable:
                if not has_warned:
                    log.warning("the change stream is waiting for the database")
                has_warned = True
            except Exception as error:
                if isinstance(error, HistoryLost):
                    log.warning("the change stream's history is gone", cause=str(error))
                else:
                    log.exception("the change stream lost its position")
                stream = None
                self._cut_off_everyone()
            await asyncio.sleep(TIMING.feed_retry)

    def _cut_off_everyone(self) -> None:
        self._is_streaming.clear()
        for audiences in self._audiences.values():
            for audience in audiences:
                for listener in audience.listeners:
                    listener.cut_off()
        self._audiences.clear()

    def _start(self, work: Awaitable[T]) -> asyncio.Future[T]:
        # It works for all listeners, so its log lines must not name the request of the first.
        return Context().run(self._tasks.start, work)
