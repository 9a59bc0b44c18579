"""A program's output, kept to a bounded size."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 2 * 1024 * 1024
_CHUNK_BYTES = 64 * 1024
_LAST_WORDS = 300


async def keep_output(stream: asyncio.StreamReader, log: Path) -> str:
    """Until the stream ends. A full log becomes `.log.1`. Returns the last line."""
    tail = b""
    while chunk := await stream.read(_CHUNK_BYTES):
        tail = (tail + chunk)[-_CHUNK_BYTES:]
        with suppress(OSError):  # A full disk must not block the program.
            _append(log, chunk)
    return tail.decode(errors="replace").strip().rpartition("\n")[2][:_LAST_WORDS]


def _append(log: Path, chunk: bytes) -> None:
    if log.exists() and log.stat().st_size + len(chunk) > MAX_BYTES:
        log.replace(log.with_suffix(".log.1"))
    with os.fdopen(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
        file.write(chunk)
