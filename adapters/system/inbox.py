"""Bytes that a connection has received and its reader has not yet taken."""

import asyncio
from typing import Protocol

_FULL_BYTES = 2**16


class Source(Protocol):
    def pause_reading(self) -> None: ...

    def resume_reading(self) -> None: ...


class Inbox:
    """It pauses the connection while it is full."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._chunks: list[bytes] = []
        self._size, self._has_ended = 0, False
        self._changed = asyncio.Event()

    def add(self, data: bytes) -> None:
        if data:
            self._chunks.append(data)
            self._size += len(data)
            self._changed.set()
            if self._size > _FULL_BYTES:
                self._source.pause_reading()

    def end(self) -> None:
        self._has_ended = True
        self._changed.set()

    async def read(self) -> bytes:
        """Empty at the end."""
        while not (self._chunks or self._has_ended):
            self._changed.clear()
            await self._changed.wait()
        data, was_full = b"".join(self._chunks), self._size > _FULL_BYTES
        self._chunks, self._size = [], 0
        if was_full and not self._has_ended:
            self._source.resume_reading()
        return data
