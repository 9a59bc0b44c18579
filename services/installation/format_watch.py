"""A running server notices that a newer one migrates its database."""

import asyncio

import structlog

from adapters.mongo.installation.identity import format_needed
from adapters.mongo.store import Store
from entities.errors import NewerFormat, Unavailable
from services.installation.start import FORMAT

log = structlog.get_logger()

_LOOK_SECONDS = 3.0


async def raise_when_outdated(store: Store, pause: float = _LOOK_SECONDS) -> None:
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
