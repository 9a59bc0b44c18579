"""Where the SDK loads and runs: in a lane for each key, so one that hangs delays no other."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from adapters.system.peer_threads import PeerThreads
from entities.clouds.gcp_key import GcpKey

_Result = TypeVar("_Result")
_LANES = PeerThreads("gcp")


async def off_loop(key: GcpKey, work: Callable[[], _Result]) -> _Result:
    return await _LANES.run(key, work)


async def off_loop_to_the_end(key: GcpKey, work: Callable[[], _Result]) -> _Result:
    """For writes: once cancelled, none is left in flight to land behind a later sweep."""
    job = _LANES.submit(key, work)
    outcome = asyncio.wrap_future(job)
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        if not job.cancel():
            await asyncio.gather(outcome, return_exceptions=True)
        raise
