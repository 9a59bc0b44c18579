"""Threads for parsing and unpacking, so that DNS look-ups in the default pool do not wait."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Few, because each competes with the event loop for the interpreter and may hold a whole chart.
_THREADS = ThreadPoolExecutor(max_workers=2, thread_name_prefix="charts")


async def off_loop(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """As with `asyncio.to_thread`, the work's log lines name its request."""
    return await asyncio.wrap_future(_THREADS.submit(copy_context().run, lambda: work(*arguments)))
