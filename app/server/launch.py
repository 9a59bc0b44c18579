"""`fleetgraph serve`, from its settings on: as one process, or as a pool of them.

It imports little, so that the database starts while the bulk of the code is still being loaded.
"""

import asyncio
import resource
import socket
from contextlib import suppress
from functools import partial
from importlib import import_module

from adapters.system.tasks import race
from app.server import gc_tuning
from app.server.database import database_address
from app.server.event_loop import StopSignals
from app.server.monitoring import monitored, pool_metrics
from app.server.workers.leader import Pool
from app.settings.settings import Settings
from entities.errors import StartupError

_OPEN_FILES = 65_536
_BACKLOG = 2048


async def serve(settings: Settings, *, demo: bool = False) -> None:
    """Runs until a signal ends it."""
    _require_company_for_role(settings, demo=demo)
    _allow_many_connections()
    with suppress(asyncio.CancelledError):
        await (_alone if settings.workers == 1 else _as_pool)(settings, StopSignals(), demo=demo)


async def _alone(settings: Settings, signals: StopSignals, *, demo: bool) -> None:
    async with database_address(settings, meanwhile=partial(_load, settings)) as database:
        from app.server.process import prepared_server

        # Bind first: the first token is shown only once, and a failed start would lose it.
        with _listen(settings) as listener, monitored(settings):
            async with prepared_server(settings, database) as server:
                signals.on_stop = server.http.stop
                _say(await server.announce(listener.getsockname()[1]))
                await race(server.run([listener]), _beside(settings, demo=demo))


async def _as_pool(settings: Settings, signals: StopSignals, *, demo: bool) -> None:
    pool = Pool(settings)
    try:
        await pool.spawn()
        async with database_address(settings) as database:
            try:
                with _listen(settings) as listener, pool_metrics(settings, pool.metrics_ports):
                    announcement = await pool.start(database, listener.getsockname()[1])
                    gc_tuning.resume()
                    signals.on_stop = pool.stop
                    _say(announcement)
                    await race(pool.run(listener), _beside(settings, demo=demo))
            finally:
                # Before the database, which they need to finish requests and hand back leases.
                await pool.close()
    finally:
        await pool.close()


def _load(settings: Settings) -> None:
    import_module("app.server.process").load(settings.role)


async def _beside(settings: Settings, *, demo: bool) -> None:
    if demo:
        from app.demo import run_demo

        await run_demo(settings)
    await asyncio.Event().wait()


def _require_company_for_role(settings: Settings, *, demo: bool) -> None:
    if settings.role == "all":
        return
    if demo:
        raise StartupError(f"--demo needs the role all, and this server's is {settings.role}.")
    if not settings.mongo_url:
        raise StartupError(
            f"The role {settings.role} needs FLEETGRAPH_MONGO_URL, because a server of the other "
            "role cannot join an embedded database. To use more cores, pass --workers instead."
        )


def _allow_many_connections() -> None:
    """Each cluster holds a watch open for each kind, and the usual limit is 256 or 1,024 files."""
    current, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if ceiling == resource.RLIM_INFINITY else min(_OPEN_FILES, ceiling)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(current, wanted), ceiling))


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise StartupError(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. "
            "Choose another address with --host or --port."
        ) from None


def _say(text: str) -> None:
    print(text, flush=True)  # noqa: T201
