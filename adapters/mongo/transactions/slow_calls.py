"""Slow calls that are made in the course of a transaction.

MongoDB ends a transaction after a minute, and until then others wait for what it has written. So
one that has waited long enough is aborted. Its calls carry on, and it runs again with the answers.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

from entities.errors import Unavailable
from entities.timing import TIMING

T = TypeVar("T")


class StartOver(Exception):
    """Aborts the outermost transaction and runs it again."""


class SlowCalls:
    def __init__(self) -> None:
        self._calls: dict[Hashable, asyncio.Future[Any]] = {}
        self._waited = 0.0
        self._deadline = time.monotonic() + TIMING.slow_calls_total

    async def answer(self, key: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        if key not in self._calls:
            self._calls[key] = asyncio.ensure_future(ask())
        call: asyncio.Future[T] = self._calls[key]
        if not call.done():
            began = time.monotonic()
            await asyncio.wait([call], timeout=max(TIMING.slow_calls_wait - self._waited, 0))
            self._waited += time.monotonic() - began
        if not call.done():
            raise StartOver
        return call.result()

    async def settle(self) -> None:
        """Wait for the pending calls before the transaction is retried."""
        self._waited = 0
        if due := [call for call in self._calls.values() if not call.done()]:
            await asyncio.wait(due, timeout=self._deadline - time.monotonic())
        if time.monotonic() >= self._deadline:
            raise Unavailable(
                f"Clouds, clusters and plugins took over {TIMING.slow_calls_total} s to answer, "
                "so nothing was changed. Try again, with fewer records at once."
            )

    def close(self) -> None:
        for call in self._calls.values():
            call.cancel()
