"""uvicorn, configured for a graceful shutdown."""

import asyncio
import os
import socket
import ssl
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from adapters.agent_program.tunnel import MAX_FRAME
from adapters.system.tasks import Tasks, stop
from app.http.listening.accepting import Acceptor
from app.http.listening.first_byte import FirstBytes
from app.http.proxy.connection import ProxyProtocol

_DRAIN_SECONDS = 10
# Above clients' and load balancers' own limits (commonly 60 s), so that they hang up first and
# never send a request on a connection that is just closing.
_KEEP_ALIVE_SECONDS = 75
_SWEEP_SECONDS = 0.05


class HttpServer(uvicorn.Server):
    def __init__(
        self,
        application: ASGIApp,
        context: ssl.SSLContext | None,
        max_body_bytes: int,
        stopping: asyncio.Event,
        issued: Callable[[], Awaitable[ssl.SSLContext]] | None = None,
    ) -> None:
        """Without `context`, a client that starts TLS is answered with what `issued` gives."""
        super().__init__(
            uvicorn.Config(
                application,
                http=ProxyProtocol,
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                ssl_context_factory=(lambda *_: context) if context else None,
                ws_max_size=max(max_body_bytes, MAX_FRAME),
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
            )
        )
        self._stopping = stopping
        self._adoptions = Tasks()
        self._issued = None if context else issued
        self._first_bytes = FirstBytes(_KEEP_ALIVE_SECONDS)
        self._acceptors: list[Acceptor] = []
        self.config.load()

    def stop(self, hurry: bool) -> None:
        """Requests in progress may finish, unless a quick stop was asked for."""
        self.should_exit, self.force_exit = True, self.force_exit or hurry

    def adopt(self, connection: socket.socket) -> None:
        """Serve a connection that has been accepted, perhaps by another process."""
        self._adoptions.start(self._adopt(connection))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([] if self._issued else sockets)
        if self._issued:
            self._acceptors = [Acceptor(each, self.adopt) for each in sockets or ()]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Long polls would otherwise use up the time for draining, and then get no answer.
        self._stopping.set()
        sweepers = [asyncio.create_task(self._skip_tls_close_wait())]
        for each in self._acceptors:
            each.close()
        try:
            await stop(*self._adoptions)
            known = set(self.server_state.connections)
            sweepers.append(asyncio.create_task(self._shut_down_late_connections(known)))
            await super().shutdown(sockets)
        finally:
            for sweeper in sweepers:
                sweeper.cancel()

    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """uvicorn would raise the signal again as it stops, before the database has."""
        yield

    async def _adopt(self, connection: socket.socket) -> None:
        def protocol() -> asyncio.Protocol:
            return self.config.http_protocol_class(  # type: ignore[call-arg]
                config=self.config, server_state=self.server_state, app_state={}
            )

        loop, context = asyncio.get_running_loop(), self.config.ssl
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._issued and await self._first_bytes.starts_tls(connection):
                context = await self._issued()
            await loop.connect_accepted_socket(protocol, connection, ssl=context)
        except OSError:  # The client has left, stayed silent, or failed the TLS handshake.
            connection.close()
        except asyncio.CancelledError:
            connection.close()
            raise

    async def _shut_down_late_connections(self, known: set[Any]) -> None:
        """uvicorn tells only those that it has at first, and one may just be being accepted."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for connection in self.server_state.connections - known:
                known.add(connection)
                connection.shutdown()

    async def _skip_tls_close_wait(self) -> None:
        """Closing TLS waits for the client's own notice, which an idle client never sends.

        Ending only the reading half ends that wait, and still delivers all that was written.
        """
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for connection in list(self.server_state.connections):
                transport = connection.transport
                is_waiting = transport.is_closing() and transport.get_extra_info("sslcontext")
                if is_waiting and (borrowed := transport.get_extra_info("socket")):
                    with suppress(OSError), socket.socket(fileno=os.dup(borrowed.fileno())) as own:
                        own.shutdown(socket.SHUT_RD)
