"""Waiting by the wall clock. A timer stands still while its host is suspended."""

import asyncio
from collections.abc import Callable

from entities.timing import TIMING


async def count_down(seconds_left: Callable[[], float]) -> None:
    while True:
        if (left := seconds_left()) <= 0:
            return
        await asyncio.sleep(min(left, TIMING.wall_clock_poll))
