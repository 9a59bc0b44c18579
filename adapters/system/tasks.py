"""Running coroutines side by side, and pacing retries."""

import asyncio
import os
import random
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from entities.timing import TIMING

T = TypeVar("T")


async def race(*work: Awaitable[object]) -> None:
    """Run until the first ends, stop the others, and raise the first's exception if it had one."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await stop(*tasks)
    for task in tasks:
        if task in done:
            task.result()


async def stop(*tasks: asyncio.Future[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class Tasks(set[asyncio.Future[Any]]):
    """Those that are running. The event loop itself holds a task only weakly."""

    def start(self, work: Awaitable[T]) -> asyncio.Future[T]:
        self.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self.discard)
        return task


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def terminate(process: asyncio.subprocess.Process, seconds: float) -> None:
    """Kills a process that has not ended that long after it was asked to."""
    send_signal(process, signal.SIGTERM)
    try:
        await asyncio.wait_for(process.wait(), seconds)
    except TimeoutError:
        send_signal(process, signal.SIGKILL)


def send_signal(process: asyncio.subprocess.Process, number: int) -> None:
    """The process's own method can reap one that has just ended, and asyncio then reports 255
    in place of its exit status."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)


async def count_down(seconds_left: Callable[[], float]) -> None:
    """Wait by the wall clock. A timer would stand still while its host is suspended."""
    while (left := seconds_left()) > 0:  # noqa: ASYNC110
        await asyncio.sleep(min(left, TIMING.wall_clock_poll))


class Backoff:
    """Pauses that double up to a limit, spread so that many records do not retry in step."""

    def __init__(self, longest: float, first: float = 0.5) -> None:
        self._first, self._longest, self._next = first, longest, first

    def next(self) -> float:
        pause, self._next = self._next, min(self._next * 2, self._longest)
        return pause * random.uniform(0.75, 1)

    def reset(self) -> None:
        self._next = self._first
