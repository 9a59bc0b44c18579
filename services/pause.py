"""After a restore, reconcilers wait until an operator has compared the records with the world."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from adapters.mongo.installation import Pause, read_installation
from adapters.mongo.store import Store
from entities.errors import Unavailable

log = structlog.get_logger()

_LOOK_SECONDS = 1.0


def explained(pause: Pause) -> str:
    return (
        "Reconcilers are paused, because this database was restored from a backup of "
        f"{pause.backup_time:%Y-%m-%d %H:%M:%S} UTC. Once they run, they end a cluster's machines "
        "that are newer than that. Check what has changed since, then run `fleetgraph resume`."
    )


async def pause_notice(store: Store) -> list[str]:
    """Lines for what a server prints as it starts."""
    installation = await read_installation(store)
    return ["", explained(installation.pause)] if installation and installation.pause else []


async def once_resumed(
    store: Store, reconcile: Callable[[], Awaitable[None]], pause: float = _LOOK_SECONDS
) -> None:
    """Only a restore pauses, and no server runs during one, so this looks no more afterwards."""
    is_announced = False
    while True:
        with suppress(Unavailable):
            installation = await read_installation(store)
            if not (installation and installation.pause):
                break
            if not is_announced:
                log.warning("reconcilers are paused after a restore, until `fleetgraph resume`")
                is_announced = True
        await asyncio.sleep(pause)
    if is_announced:
        log.info("reconcilers have resumed")
    await reconcile()
