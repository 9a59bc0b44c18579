"""One run of a program, tied to the life of this process."""

import asyncio
import os
from asyncio.subprocess import PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

_PID = "pid"
# Enough to finish requests. Open watches would hold up etcd and the API server for much longer.
_STOP_SECONDS = 2
_LEFTOVER_SECONDS = 10
# The shell becomes the program, and leaves a watcher in their process group that reads a pipe from
# this process. The pipe closes however this process ends. etcd syncs each write, so a kill is safe.
_LAUNCHER = f"""
umask 077
echo $$ >{_PID}
exec 3<&0 </dev/null
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-
"""


@asynccontextmanager
async def tethered(directory: Path, command: Sequence[str]) -> AsyncIterator[Process]:
    watched, lifeline = os.pipe()
    with os.fdopen(lifeline, "wb"):
        with os.fdopen(watched, "rb") as stdin:
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _LAUNCHER, "sh", *command),
                cwd=directory,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                stdin=stdin,
                stdout=PIPE,
                stderr=STDOUT,
                # Out of reach of Ctrl-C, so that the server stops them in order.
                start_new_session=True,
            )
        try:
            yield process
        finally:
            await _stop(process)


async def _stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            # A program that fills an unread pipe would never finish.
            await asyncio.wait_for(process.communicate(), _STOP_SECONDS)
        except TimeoutError:
            process.kill()
    await process.wait()


async def end_leftover(directory: Path) -> None:
    """A program of a killed server whose watcher was killed too."""
    with suppress(OSError, ValueError, psutil.Error):
        recorded = directory / _PID
        process = psutil.Process(int(recorded.read_text()))
        # The pid may have been reused, or have come along with a copy of the directory.
        if directory.samefile(process.cwd()) and process.name() in directory.name:  # noqa: ASYNC240
            process.kill()
            for _ in range(_LEFTOVER_SECONDS * 20):
                if process.status() == psutil.STATUS_ZOMBIE:
                    return
                await asyncio.sleep(0.05)
