"""Threads for parsing and unpacking, apart from the default ones that DNS look-ups wait for."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from adapters.telemetry.threads import ContextThreads

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Few, because each competes with the event loop for the interpreter and may hold a whole chart.
_THREADS = ContextThreads(max_workers=2, thread_name_prefix="charts")


async def off_loop(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work, *arguments)
