"""Coalesces concurrent identical reads into one."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Generic, TypeVar

T = TypeVar("T")

# The next read collects callers while one is running, but waits at most this long.
_GATHER_SECONDS = 0.05


class SharedReads(Generic[T]):
    """Nothing is cached: each read begins after the last of its sharers asked, so it sees every
    write that any of them could know of."""

    def __init__(
        self, start: Callable[[Awaitable[None]], asyncio.Future[None]] = asyncio.ensure_future
    ) -> None:
        """`start` makes the task of a read. If that is cancelled, so are its sharers."""
        self._start = start
        self._waiting: dict[Hashable, list[asyncio.Future[T]]] = {}
        self._latest: dict[Hashable, asyncio.Future[None]] = {}
        self._tasks: set[asyncio.Future[None]] = set()

    async def read(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """All sharers get the same object, so none may alter it."""
        if (answers := self._waiting.get(key)) is None:
            answers = self._waiting[key] = []
            task = self._start(self._read_for_all(key, read, self._latest.get(key)))
            self._latest[key] = task
            self._tasks.add(task)
            task.add_done_callback(partial(self._forget, key, answers))
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        answers.append(answer)
        return await answer

    def _forget(
        self, key: Hashable, answers: list[asyncio.Future[T]], task: asyncio.Future[None]
    ) -> None:
        self._tasks.discard(task)
        if self._latest.get(key) is task:
            del self._latest[key]
            self._waiting.pop(key, None)
        for answer in answers:
            answer.cancel()

    async def _read_for_all(
        self, key: Hashable, read: Callable[[], Awaitable[T]], earlier: asyncio.Future[None] | None
    ) -> None:
        if earlier:
            await asyncio.wait([earlier], timeout=_GATHER_SECONDS)
        answers = self._waiting.pop(key)
        try:
            result = await read()
        except Exception as error:
            for answer in answers:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for answer in answers:
                if not answer.done():
                    answer.set_result(result)
