"""Keeps a cancellation from locking up PyMongo's async client for good on Python 3.11.

The client waits for a server or a connection on a condition, through `asyncio.wait_for`. Before
3.12 that waits in a second task. If the caller is cancelled while that task winds up, the task
takes the condition's lock and nobody ever releases it.
"""

import asyncio
import sys
from collections.abc import Awaitable
from typing import TypeVar

from pymongo import lock

T = TypeVar("T")


def make_cancellable() -> None:
    if sys.version_info < (3, 12):
        vars(lock)["wait_for"] = _wait_in_this_task


async def _wait_in_this_task(work: Awaitable[T], seconds: float | None) -> T:
    async with asyncio.timeout(seconds):
        return await work
