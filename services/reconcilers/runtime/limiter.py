"""Lets a crowd of tasks begin a few at a time, so that requests are still answered meanwhile."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager


class ConcurrencyLimiter:
    """A turn counts for `patience` seconds at most, so tasks that wait for a dead cluster do not
    keep the others out. Time spent `working` always counts."""

    def __init__(self, at_once: int, patience: float) -> None:
        self._at_once, self._patience = at_once, patience
        self._busy = 0
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._busy >= self._at_once:
                self._freed.clear()
                await self._freed.wait()
        with ExitStack() as counted:
            counted.enter_context(self.working())
            timer = asyncio.get_running_loop().call_later(self._patience, counted.close)
            try:
                yield
            finally:
                timer.cancel()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self._freed.set()
