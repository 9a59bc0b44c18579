"""Starts mongod, restarts it when it dies, and stops it."""

import asyncio
import shutil
import signal
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import structlog
from pymongo.errors import PyMongoError

from adapters.mongo.embedded.address import keep_fresh, published_address, url_of
from adapters.mongo.embedded.log_file import LogFile
from adapters.mongo.embedded.process import become_primary, mongod_process
from adapters.system.private_files import private_directory
from adapters.system.tasks import stop
from entities.errors import StartupError

_START_TIMEOUT = 300
_UPKEEP_INTERVAL = 5.0
_FIRST_RESTART_DELAY = 0.2
_LONGEST_RESTART_DELAY = 10.0
_LEAST_FREE_BYTES = 32 * 2**20
"""The size of two journal files."""

logger = structlog.get_logger(__name__)


@asynccontextmanager
async def embedded_mongo(
    directory: Path,
    mongod: Path,
    meanwhile: Callable[[], object] | None = None,
    *,
    restart: bool = True,
) -> AsyncIterator[str]:
    """Yield the URL of a writable primary. The caller must be the directory's only owner.

    `meanwhile` is called as soon as mongod runs, to use the time that it takes to start.
    """
    async with AsyncExitStack() as stack:
        try:
            home = private_directory(directory).resolve()
            address = stack.enter_context(published_address(home))
        except OSError as error:
            raise StartupError(
                f"Cannot keep a database in {directory}: {error}. Choose a data directory that "
                "you own and can write to."
            ) from None
        supervisor = _Supervisor(home, mongod.absolute(), address)  # noqa: ASYNC240
        stack.push_async_callback(supervisor.stop)
        await supervisor.start(meanwhile)
        if restart:
            stack.push_async_callback(stop, asyncio.create_task(supervisor.keep_running()))
        yield url_of(address)


class _Supervisor:
    _process: Process

    def __init__(self, directory: Path, mongod: Path, address: Path) -> None:
        self._directory = directory
        self._mongod = mongod
        self._address = address
        self._log = LogFile(directory)
        self._run = AsyncExitStack()

    async def start(self, meanwhile: Callable[[], object] | None = None) -> None:
        try:
            self._process = await self._run.enter_async_context(
                mongod_process(self._directory, self._mongod, self._log)
            )
            if meanwhile:
                meanwhile()
            problem = await self._await_primary()
        except (OSError, PyMongoError) as error:
            problem = str(error)
        if problem:
            raise StartupError(
                f"MongoDB ({self._mongod}) did not start: {problem.rstrip('.')}. Its log is "
                f"{self._log.path}. FLEETGRAPH_MONGOD_PATH picks another mongod 8.0, and "
                "FLEETGRAPH_MONGO_URL a replica set that you run."
            )

    async def stop(self) -> None:
        await self._run.aclose()

    async def keep_running(self) -> None:
        while True:
            try:
                await asyncio.wait_for(self._process.wait(), _UPKEEP_INTERVAL)
            except TimeoutError:
                with suppress(OSError):  # A full disk must not end the supervision.
                    keep_fresh(self._address)
                    self._log.rotate_if_full()
            else:
                logger.warning("mongod stopped; restarting it", reason=self._exit_reason())
                await self._restart()

    async def _restart(self) -> None:
        delay = _FIRST_RESTART_DELAY
        while True:
            await self.stop()
            await asyncio.sleep(delay)
            try:
                await self.start()
            except StartupError as error:
                logger.error("mongod did not restart; trying again", reason=str(error))
                delay = min(delay * 2, _LONGEST_RESTART_DELAY)
            else:
                logger.info("mongod is running again")
                return

    async def _await_primary(self) -> str | None:
        """What went wrong, if anything."""
        primary = asyncio.create_task(become_primary(self._address))
        ended = asyncio.create_task(self._process.wait())
        try:
            done, _ = await asyncio.wait(
                (primary, ended), timeout=_START_TIMEOUT, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            await stop(primary, ended)
        if ended in done:
            return self._exit_reason()
        if primary not in done:
            return f"it took no writes within {_START_TIMEOUT} s"
        primary.result()
        return None

    def _exit_reason(self) -> str:
        status = self._process.returncode or 0
        cause = f"it exited with status {status}"
        if status < 0:
            cause = f"it ended on signal {-status} ({signal.strsignal(-status)})"
        if status == -signal.SIGILL:
            cause += "; MongoDB needs a CPU with AVX, or ARMv8.2-A"
        # Its log is on the same disk, and so cannot say this.
        with suppress(OSError):
            if shutil.disk_usage(self._directory).free < _LEAST_FREE_BYTES:
                cause += f"; the disk of {self._directory} is full"
        return ": ".join(filter(None, (cause, self._log.complaints())))
