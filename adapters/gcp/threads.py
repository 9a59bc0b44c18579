"""Where the SDK loads and runs.

Not the loop's default executor: a hanging cloud would starve DNS lookups and the database.
"""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from adapters.telemetry.threads import ContextThreads

_Result = TypeVar("_Result")
_THREADS = ContextThreads(max_workers=16, thread_name_prefix="gcp")


async def off_loop(work: Callable[[], _Result]) -> _Result:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


async def off_loop_to_the_end(work: Callable[[], _Result]) -> _Result:
    """For writes: once cancelled, none is left in flight to land behind a later sweep."""
    job = _THREADS.submit(work)
    outcome = asyncio.wrap_future(job)
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        if not job.cancel():
            await asyncio.gather(outcome, return_exceptions=True)
        raise
