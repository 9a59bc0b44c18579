"""What the proxy needs of a client's connection, and ASGI lacks: cutting it, and raw upgrades.

Once a request for the proxy asks for an upgrade, nothing more on its connection is read as HTTP.
The connection then becomes a pipe, or is closed after the refusal.
"""

import asyncio
import fcntl
import socket
import sys
import termios
from contextlib import suppress
from typing import Any

from httptools import HttpParserUpgrade
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from adapters.system.inbox import Inbox
from adapters.system.tasks import wait_for_event
from app.http.header_limit import BoundedHeads

PREFIX = "/k8s/"
CONNECTION = "fleetgraph.connection"
"""The key of a `ClientConnection` in the ASGI scope."""
_PREFIX = PREFIX.encode()
_PROBE_AFTER_SECONDS = 60
_DELIVERY_POLL_SECONDS = 0.01


class ClientConnection:
    """For one request. After `switch`, it is a `Pipe`."""

    def __init__(
        self, cycle: RequestResponseCycle, lost: asyncio.Event, inbox: Inbox | None
    ) -> None:
        self._cycle, self._inbox, self.lost = cycle, inbox, lost

    @property
    def asks_for_upgrade(self) -> bool:
        return self._inbox is not None

    def notice_silent_loss(self) -> None:
        """A stream has no timeout, so a laptop that went to sleep would hold it for ever."""
        if own := self._cycle.transport.get_extra_info("socket"):
            with suppress(OSError):
                own.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                if sys.platform == "linux":
                    own.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _PROBE_AFTER_SECONDS)

    def switch(self, headers: list[tuple[bytes, bytes]]) -> None:
        self._cycle.response_started = self._cycle.response_complete = True
        lines = (b"%s: %s\r\n" % each for each in headers)
        self._write(b"".join([STATUS_LINE[101], *lines, b"\r\n"]))

    async def read(self) -> bytes:
        assert self._inbox
        return await self._inbox.read()

    async def write(self, data: bytes) -> None:
        self._write(data)
        if self._cycle.flow.write_paused:
            await self._cycle.flow.drain()

    async def deliver(self) -> None:
        """Wait until the client has all that was written. Once the socket is closed, a ping from
        the client would reset it, and cut off the end of a slow `kubectl cp`."""
        transport, pause = self._cycle.transport, _DELIVERY_POLL_SECONDS
        own = transport.get_extra_info("socket")
        with suppress(OSError):
            while not transport.is_closing() and any(fcntl.ioctl(own, termios.TIOCOUTQ, bytes(4))):
                await wait_for_event(self.lost, pause := min(pause * 2, 1))

    def close(self) -> None:
        self._cycle.transport.close()

    def cut(self) -> None:
        """Without waiting for a slow reader, and so that the answer does not look complete."""
        self._cycle.disconnected = True
        if not self.lost.is_set():
            self._cycle.transport.abort()

    def _write(self, data: bytes) -> None:
        if not self._cycle.transport.is_closing():
            self._cycle.transport.write(data)


class ProxyProtocol(BoundedHeads):
    _inbox: Inbox | None = None
    _lost: asyncio.Event | None = None
    _data = b""

    def data_received(self, data: bytes) -> None:
        if self._inbox:
            self._inbox.add(data)
        else:
            self._data = data
            super().data_received(data)
            self._data = b""

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._lost:
            self._lost.set()
        if self._inbox:
            self._inbox.end()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if not self.url.startswith(_PREFIX):
            return
        if self.parser.should_upgrade():
            self._inbox, self.cycle.keep_alive = Inbox(self.flow), False
        self._lost = self._lost or asyncio.Event()
        scope: Any = self.scope
        scope[CONNECTION] = ClientConnection(self.cycle, self._lost, self._inbox)

    def _should_upgrade(self) -> bool:
        """To uvicorn's own WebSockets."""
        return not self.url.startswith(_PREFIX) and super()._should_upgrade()

    def _unsupported_upgrade_warning(self) -> None:
        """uvicorn calls it as it handles the parser's exception, which says where the head ends."""
        if self._inbox and isinstance(upgrade := sys.exception(), HttpParserUpgrade):
            self._inbox.add(self._data[upgrade.args[0] :])
        else:
            super()._unsupported_upgrade_warning()
