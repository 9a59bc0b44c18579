"""The database's format: its migrations, and stopping older servers before one runs."""

import asyncio

import structlog

from adapters.mongo.installation.identity import OLDEST_FORMAT, format_needed
from adapters.mongo.reconciling.leases import has_live_replica, revoke_replicas
from adapters.mongo.store import Store
from entities.errors import NewerFormat, Unavailable
from services.installation.migrations.chart_urls import seal_stored_chart_urls
from services.installation.migrations.derived_fields import derive_for_stored_objects
from services.installation.migrations.events import hide_removed_clusters
from services.installation.migrations.inputs import MigrationInputs
from services.installation.migrations.mirror import mask_stored_objects
from services.installation.migrations.releases import complete_stored_releases

log = structlog.get_logger()


async def _to_format_5(store: Store, inputs: MigrationInputs) -> None:
    await complete_stored_releases(store, inputs)
    await hide_removed_clusters(store)
    await derive_for_stored_objects(store)


MIGRATIONS = (seal_stored_chart_urls, mask_stored_objects, _to_format_5)
"""Only ever append. Each must be safe to run again after a crash."""
FORMAT = OLDEST_FORMAT + len(MIGRATIONS)
_POLL_SECONDS = 3.0
_STOP_SECONDS = 15
"""A server looks for a newer format every 3 seconds, and then gives its requests 10 to finish."""


async def raise_when_outdated(store: Store, pause: float = _POLL_SECONDS) -> None:
    while True:
        await asyncio.sleep(pause)
        try:
            needed = await format_needed(store)
        except Unavailable:
            continue
        except Exception:
            log.exception("reading the database's format failed")
            continue
        if needed > FORMAT:
            log.error("the database has a newer format; stopping", format=needed, reads=FORMAT)
            raise NewerFormat(
                f"A newer fleetgraph has moved the database to format {needed}, and this one reads "
                f"formats up to {FORMAT}, so it has stopped. Run the newer one in its place."
            )


async def wait_for_older_servers(store: Store) -> None:
    """Call it after marking the database with the new format, which makes them stop."""
    if await has_live_replica(store):
        log.warning("waiting for older servers to stop before migrating", seconds=_STOP_SECONDS)
        await _sleep_while_they_stop()
    # A frozen server has not seen the new format, so its leases are revoked.
    await revoke_replicas(store)


async def _sleep_while_they_stop() -> None:
    await asyncio.sleep(_STOP_SECONDS)
