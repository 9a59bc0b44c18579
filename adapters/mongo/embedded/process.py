"""One run of mongod, tied to the life of this process."""

import signal
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from adapters.mongo.embedded import without_rseq
from adapters.mongo.embedded.address import SOCKET
from adapters.mongo.embedded.log_file import LogFile
from adapters.system.tethered_process import ends_within, leftover, tethered

REPLICA_SET = "fleetgraph"
MEMBER = f"./{SOCKET}"
_DATA = "db"
_STOP_TIMEOUT = 30
_ARGUMENTS = (
    f"--dbpath={_DATA}",
    f"--bind_ip={MEMBER}",
    "--nounixsocket",  # Means the additional one in /tmp.
    f"--replSet={REPLICA_SET}",
    "--oplogSize=256",
    "--wiredTigerCacheSizeGB=0.5",
    # By default even an empty database takes 200 MB of journal.
    "--wiredTigerEngineConfigString=log=(file_max=16MB)",
    "--noscripting",
    "--quiet",
    "--slowms=1000",
    "--setParameter=diagnosticDataCollectionEnabled=false",
    # The quiesce period lets clients move to another member, and there is none.
    "--setParameter=shutdownTimeoutMillisForSignaledShutdown=0",
)


@asynccontextmanager
async def mongod_process(directory: Path, mongod: Path, log: LogFile) -> AsyncIterator[Process]:
    await _end_leftover(directory)
    (directory / _DATA).mkdir(mode=0o700, exist_ok=True)
    (directory / SOCKET).unlink(missing_ok=True)
    with log.open_for_run() as output:
        async with tethered(
            directory,
            [*without_rseq.launcher(), str(mongod), *_ARGUMENTS],
            output=output,
            stop_seconds=_STOP_TIMEOUT,
            when_orphaned=signal.SIGTERM,
        ) as process:
            yield process


async def _end_leftover(directory: Path) -> None:
    """The mongod of a killed server may still be shutting down, or may have lost its watcher."""
    if process := leftover(directory, directory / _DATA / "mongod.lock", f"--bind_ip={MEMBER}"):
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            process.resume()
            if not await ends_within(process, _STOP_TIMEOUT):
                process.kill()
                await ends_within(process, _STOP_TIMEOUT)
