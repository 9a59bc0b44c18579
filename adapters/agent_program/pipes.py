"""Joining two connections."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

CHUNK = 2**16


class Pipe(Protocol):
    """A failure is an end like any other: HTTP's own framing shows what was cut short."""

    async def read(self) -> bytes:
        """Empty at the end."""

    async def write(self, data: bytes) -> None:
        """Dropped once the far side has gone, whose answer may still wait to be read."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class SocketPipe:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def read(self) -> bytes:
        try:
            return await self.reader.read(CHUNK)
        except OSError:
            return b""

    async def write(self, data: bytes) -> None:
        # uvloop raises RuntimeError on a write to a closed connection.
        with suppress(OSError, RuntimeError):
            self.writer.write(data)
            await self.writer.drain()

    def close(self) -> None:
        self.writer.close()


async def splice(one: Pipe, other: Pipe) -> None:
    """Copy both ways until either side ends."""
    await first_of(_copy(one, other), _copy(other, one))


async def first_of(*work: Awaitable[object]) -> None:
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()


async def _copy(source: Pipe, target: Pipe) -> None:
    while data := await source.read():
        await target.write(data)
