"""Lets those who ask the same thing at the same moment share one read."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class SharedReads(Generic[T]):
    """Nothing is cached: each read begins after the last of its sharers asked, so it sees every
    write that any of them could know of."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[asyncio.Future[T]]] = {}
        self._running: set[asyncio.Future[None]] = set()

    async def read(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """All sharers get the same object, so none may alter it."""
        if key not in self._waiting:
            self._waiting[key] = []
            task = asyncio.ensure_future(self._read_for_all(key, read))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting[key].append(answer)
        return await answer

    async def _read_for_all(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> None:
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
        finally:
            for answer in answers:
                answer.cancel()
