"""One run of a component, in a directory that is named after its program."""

import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from adapters.system.private_files import write_private
from adapters.system.tethered_process import ends_within, leftover, tethered

_PID = "pid"
# Enough to finish requests. Open watches would hold up etcd and the API server for much longer.
_STOP_SECONDS = 2
_LEFTOVER_SECONDS = 10


@asynccontextmanager
async def component_process(directory: Path, command: Sequence[str]) -> AsyncIterator[Process]:
    # etcd syncs each write, so a kill is safe.
    async with tethered(
        directory, command, output=PIPE, stop_seconds=_STOP_SECONDS, when_orphaned=signal.SIGKILL
    ) as process:
        write_private(directory / _PID, str(process.pid).encode())
        yield process


async def end_leftover(directory: Path) -> None:
    """A program of a killed server whose watcher was killed too."""
    if process := leftover(directory, directory / _PID, directory.name):
        with suppress(psutil.Error):
            process.kill()
            await ends_within(process, _LEFTOVER_SECONDS)
