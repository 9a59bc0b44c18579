"""After a restore, only operators get in and reconcilers wait, until `fleetgraph resume`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from adapters.mongo.installation.identity import Pause, read_installation
from adapters.mongo.store import Store
from entities.errors import Unavailable

log = structlog.get_logger()

_POLL_SECONDS = 1.0


class PauseCheck:
    """Only a restore pauses, and no server runs during one, so "resumed" can be cached for good."""

    def __init__(self) -> None:
        self._is_over = False

    async def require_resumed(self, store: Store) -> None:
        """Raises `Unavailable`, so that gateways and agents keep their state and retry."""
        if not self._is_over and await current_pause(store):
            raise Unavailable(
                "This server was restored from a backup, and admits only operators until one of "
                "them runs `fleetgraph resume`."
            )
        self._is_over = True


async def current_pause(store: Store) -> Pause | None:
    installation = await read_installation(store)
    return installation.pause if installation else None


def explained(pause: Pause) -> str:
    return (
        "Reconcilers are paused and only operators get in, because this database was restored "
        f"from a backup of {pause.backup_time:%Y-%m-%d %H:%M:%S} UTC. `fleetgraph resume` shows "
        "what would be undone and which credentials come back, and asks before it goes on."
    )


async def pause_notice(store: Store) -> list[str]:
    """Lines for what a server prints as it starts."""
    pause = await current_pause(store)
    return ["", explained(pause)] if pause else []


async def once_resumed(
    store: Store, reconcile: Callable[[], Awaitable[None]], pause: float = _POLL_SECONDS
) -> None:
    is_announced = False
    while True:
        with suppress(Unavailable):
            if not await current_pause(store):
                break
            if not is_announced:
                log.warning("reconcilers are paused after a restore, until `fleetgraph resume`")
                is_announced = True
        await asyncio.sleep(pause)
    if is_announced:
        log.info("reconcilers have resumed")
    await reconcile()
