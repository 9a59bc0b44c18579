"""How an operator's command reaches a server's database and keys, whether or not it runs."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from adapters.mongo.installation.health import refusals_explained
from adapters.mongo.store import Store
from app.server.logs import configure_logs
from app.server.runtime import open_store
from app.settings.settings import Settings
from entities.errors import StartupError
from services.installation.start import installation_id

T = TypeVar("T")


def servers_settings(data_dir: Path | None) -> Settings:
    settings = Settings.load(data_dir=data_dir)
    configure_logs("warning")
    return settings


def run_to_end(work: Awaitable[T]) -> T:
    """SIGTERM acts like Ctrl-C: temporary files are removed and leases are released."""

    async def stoppable() -> T:
        task = asyncio.ensure_future(work)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        with refusals_explained():
            return asyncio.run(stoppable())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def key_ring_path(settings: Settings) -> Path:
    return settings.key_ring or settings.directory().key_ring


def has_database(settings: Settings) -> bool:
    """False if opening the store would create a new database."""
    return bool(settings.mongo_url) or settings.directory().database.exists()


def never_served(settings: Settings) -> StartupError:
    return StartupError(
        "No server has used this database yet. Give this command the server's --data-dir "
        f"(now {settings.directory().path}) or FLEETGRAPH_MONGO_URL, or run `fleetgraph serve` "
        "first."
    )


@asynccontextmanager
async def servers_store(settings: Settings) -> AsyncIterator[Store]:
    if not has_database(settings):
        raise never_served(settings)
    async with open_store(settings, share=True) as store:
        if not await installation_id(store):
            raise never_served(settings)
        yield store
