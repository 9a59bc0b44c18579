"""Keeps servers of an older version from writing to records that a migration has passed."""

import asyncio

import structlog

from adapters.mongo.reconciling.leases import has_live_replica, revoke_replicas
from adapters.mongo.store import Store

log = structlog.get_logger()

_STOP_SECONDS = 15
"""A server looks for a newer format every 3 seconds, and then gives its requests 10 to finish."""


async def wait_for_older_servers(store: Store) -> None:
    """Call it once the database is marked with the new format, on which they stop."""
    if await has_live_replica(store):
        log.warning("waiting for older servers to stop before migrating", seconds=_STOP_SECONDS)
        await _let_them_stop()
    # One that is frozen has not seen the mark.
    await revoke_replicas(store)


async def _let_them_stop() -> None:
    await asyncio.sleep(_STOP_SECONDS)
