"""Waiting by the wall clock. A timer stands still while its host is suspended."""

import asyncio
from collections.abc import Callable

_GLANCE_SECONDS = 30


async def count_down(seconds_left: Callable[[], float]) -> None:
    while True:
        if (left := seconds_left()) <= 0:
            return
        await asyncio.sleep(min(left, _GLANCE_SECONDS))
