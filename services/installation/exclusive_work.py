"""Work on a whole database, which only one process may do at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from adapters.mongo.reconciling.leases import Lease, LeaseLost, Leases
from adapters.mongo.store import Store
from adapters.system.tasks import race
from entities.errors import Unavailable

T = TypeVar("T")

START_UP = "start-up"
"""No server can finish starting while this lease is held."""
_LOST = "The database was out of reach for too long, so this stopped. Run it again."


async def exclusively(
    store: Store,
    name: str,
    work: Callable[[Lease], Awaitable[T]],
    on_waiting: Callable[[], None] = lambda: None,
) -> T:
    """Waits for whoever has the lease `name`, or for a dead holder's lease to expire."""
    leases = Leases(store)
    if (lease := await leases.acquire(name)) is None:
        on_waiting()
    while lease is None:
        await asyncio.sleep(0.25)
        lease = await leases.acquire(name)
    try:
        running = asyncio.ensure_future(work(lease))
        await race(running, leases.keep_renewing())
        return running.result()
    except LeaseLost:
        raise Unavailable(_LOST) from None
    finally:
        await leases.release(lease)
