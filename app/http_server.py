"""uvicorn, set up to stop in order."""

import asyncio
import os
import socket
import ssl
from collections.abc import Generator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from adapters.agent_program.tunnel import MAX_FRAME

DRAIN_SECONDS = 10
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
    ) -> None:
        super().__init__(
            uvicorn.Config(
                application,
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                ssl_context_factory=(lambda *_: context) if context else None,
                ws_max_size=max(max_body_bytes, MAX_FRAME),
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=DRAIN_SECONDS,
            )
        )
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Long polls would otherwise use up the time for draining, and then get no answer.
        self._stopping.set()
        sweeper = asyncio.create_task(self._expect_no_goodbyes())
        try:
            await super().shutdown(sockets)
        finally:
            sweeper.cancel()

    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """uvicorn would raise the signal again as it stops, before the database has."""
        yield

    async def _expect_no_goodbyes(self) -> None:
        """Closing TLS waits for the client's own notice, which an idle client never sends.

        Ending only the reading half ends that wait, and still delivers all that was written.
        """
        while self.config.is_ssl:
            await asyncio.sleep(_SWEEP_SECONDS)
            for connection in list(self.server_state.connections):
                transport = connection.transport
                if transport.is_closing() and (borrowed := transport.get_extra_info("socket")):
                    with suppress(OSError), socket.socket(fileno=os.dup(borrowed.fileno())) as own:
                        own.shutdown(socket.SHUT_RD)
