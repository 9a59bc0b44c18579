"""One run of a component, in a directory that is named after its program: its process, its log,
and which server owns it."""

import asyncio
import os
import secrets
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from adapters.system.private_files import private_directory, write_private
from adapters.system.tethered_process import ends_within, leftover, tethered

_PID = "pid"
# Enough to finish requests. Open watches would hold up etcd and the API server for much longer.
_STOP_SECONDS = 2
_LEFTOVER_SECONDS = 10
MAX_LOG_BYTES = 2 * 1024 * 1024
_CHUNK_BYTES = 64 * 1024
_LAST_LINE_LENGTH = 300
_OWNER_FILE = "owner"


@asynccontextmanager
async def component_process(directory: Path, command: Sequence[str]) -> AsyncIterator[Process]:
    # etcd syncs each write, so a kill is safe.
    async with tethered(
        directory, command, output=PIPE, stop_seconds=_STOP_SECONDS, when_orphaned=signal.SIGKILL
    ) as process:
        write_private(directory / _PID, str(process.pid).encode())
        yield process


async def end_leftover(directory: Path) -> None:
    """Stop a program that a killed server left running because its watcher was killed too."""
    if process := leftover(directory, directory / _PID, directory.name):
        with suppress(psutil.Error):
            process.kill()
            await ends_within(process, _LEFTOVER_SECONDS)


async def keep_output(stream: asyncio.StreamReader, log: Path) -> str:
    """Until the stream ends. A full log becomes `.log.1`. Returns the last line."""
    tail = b""
    while chunk := await stream.read(_CHUNK_BYTES):
        tail = (tail + chunk)[-_CHUNK_BYTES:]
        with suppress(OSError):  # A full disk must not block the program.
            _append(log, chunk)
    return tail.decode(errors="replace").strip().rpartition("\n")[2][:_LAST_LINE_LENGTH]


def _append(log: Path, chunk: bytes) -> None:
    if log.exists() and log.stat().st_size + len(chunk) > MAX_LOG_BYTES:
        log.replace(log.with_suffix(".log.1"))
    with os.fdopen(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
        file.write(chunk)


class Ownership:
    """Which of the servers that share a data directory runs a component.

    A cluster's lease can pass from one to another, and any of them may delete the cluster. The
    later one takes over and ends the program, and the former owner then leaves it alone.
    """

    def __init__(self, directory: Path) -> None:
        self._directory, self._token = directory, secrets.token_hex(8).encode()
        self.was_taken = False

    def take(self) -> None:
        for each in (self._directory.parent.parent, self._directory.parent, self._directory):
            private_directory(each)
        write_private(self._directory / _OWNER_FILE, self._token)
        self.was_taken = True

    @property
    def is_lost(self) -> bool:
        try:
            return (self._directory / _OWNER_FILE).read_bytes() != self._token
        except FileNotFoundError:
            return True


def revoke_ownership(directory: Path) -> None:
    with suppress(OSError):
        (directory / _OWNER_FILE).unlink()
