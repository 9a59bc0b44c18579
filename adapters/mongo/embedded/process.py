"""One mongod process: starts it, ends it with this process, and waits until it accepts writes."""

import asyncio
import signal
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
from pymongo import AsyncMongoClient
from pymongo.errors import ConnectionFailure, OperationFailure

from adapters.mongo.embedded import without_rseq
from adapters.mongo.embedded.address import SOCKET, is_listening, url_of
from adapters.mongo.embedded.log_file import LogFile
from adapters.system.tethered_process import ends_within, leftover, tethered
from entities.base import Document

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
_POLL_INTERVAL = 0.02
_ALREADY_INITIALIZED = 23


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


async def become_primary(address: Path) -> None:
    """Waits without limit. Raises `OperationFailure` if mongod refuses to form the set."""
    # The driver would wait half a second after each refused connection.
    while not is_listening(address):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_INTERVAL)
    async with AsyncMongoClient[Document](url_of(address), serverSelectionTimeoutMS=1000) as client:
        while True:
            with suppress(ConnectionFailure):
                hello = await client.admin.command("hello")
                if hello["isWritablePrimary"]:
                    return
                if "setName" not in hello:
                    await _initiate(client)
            await asyncio.sleep(_POLL_INTERVAL)


async def _initiate(client: AsyncMongoClient[Document]) -> None:
    config = {"_id": REPLICA_SET, "members": [{"_id": 0, "host": MEMBER}]}
    try:
        await client.admin.command("replSetInitiate", config)
    except OperationFailure as error:
        # A mongod that has not yet read its stored configuration looks like a new one.
        if error.code != _ALREADY_INITIALIZED:
            raise
