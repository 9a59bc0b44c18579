"""Telling TLS from plain HTTP by a connection's first byte, which stays unread."""

import asyncio
import socket
from contextlib import suppress

from adapters.system.tasks import wait_for_event
from entities.timing import TIMING

MAX_SILENT = 1024
_HANDSHAKE = b"\x16"


class FirstBytes:
    """Browsers and load balancers connect ahead of need, so a connection may be silent for as long
    as an idle one is kept. But only `MAX_SILENT` may be so for more than a moment."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._silent = 0

    async def starts_tls(self, connection: socket.socket) -> bool:
        """Raises `OSError` if the client leaves or stays silent."""
        connection.setblocking(False)
        with suppress(BlockingIOError):
            return _is_handshake(connection)
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(connection.fileno(), readable.set)
        try:
            await wait_for_event(readable, TIMING.first_byte)
            if not readable.is_set() and self._silent < MAX_SILENT:
                await self._wait_as_silent(readable)
        finally:
            loop.remove_reader(connection.fileno())
        return _is_handshake(connection)

    async def _wait_as_silent(self, readable: asyncio.Event) -> None:
        self._silent += 1
        try:
            await wait_for_event(readable, self._idle_seconds - TIMING.first_byte)
        finally:
            self._silent -= 1


def _is_handshake(connection: socket.socket) -> bool:
    if not (first := connection.recv(1, socket.MSG_PEEK)):
        raise ConnectionResetError
    return first == _HANDSHAKE
