"""One run of a program, tied to the life of this process."""

import asyncio
import os
import signal
from asyncio.subprocess import STDOUT, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

# The shell becomes the program, and leaves a watcher in their process group that reads a pipe from
# this process. The pipe closes however this process ends, `kill -9` included, on Linux and macOS.
_LAUNCHER = """
umask 077
{ ulimit -Sn "$(ulimit -Hn)" || ulimit -Sn 10240; } 2>/dev/null
exec 3<&0 </dev/null
(read -r _ <&3; kill -s "$1" 0) >/dev/null 2>&1 &
shift
exec "$@" 3<&-
"""
_LOOKS_PER_SECOND = 20


@asynccontextmanager
async def tethered(
    directory: Path,
    command: Sequence[str],
    *,
    output: BinaryIO | int,
    stop_seconds: float,
    when_orphaned: signal.Signals,
) -> AsyncIterator[Process]:
    """On leaving, the program is asked to stop, and killed after `stop_seconds`."""
    watched, lifeline = os.pipe()
    with os.fdopen(lifeline, "wb"):
        with os.fdopen(watched, "rb") as stdin:
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _LAUNCHER, "sh", when_orphaned.name.removeprefix("SIG")),
                *command,
                cwd=directory,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                stdin=stdin,
                stdout=output,
                stderr=STDOUT,
                # Shielded from Ctrl-C, so that the server can finish its requests first.
                start_new_session=True,
            )
        try:
            yield process
        finally:
            await _stop(process, stop_seconds)


async def _stop(process: Process, seconds: float) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            # A program that fills an unread pipe would never finish.
            await asyncio.wait_for(process.communicate(), seconds)
        except TimeoutError:
            process.kill()
    await process.wait()


def leftover(directory: Path, pid_file: Path, program: str) -> psutil.Process | None:
    """The process that a killed server left running. `program` is part of its command line."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int(pid_file.read_text()))
        # The pid may have been reused, or have come along with a copy of the directory.
        if directory.samefile(process.cwd()) and any(program in each for each in process.cmdline()):
            return process
    return None


async def ends_within(process: psutil.Process, seconds: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        for _ in range(seconds * _LOOKS_PER_SECOND):
            if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                return True
            await asyncio.sleep(1 / _LOOKS_PER_SECOND)
        return False
    return True
