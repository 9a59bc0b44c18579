"""The server's event loop."""

import socket
from collections.abc import Coroutine
from functools import partial
from typing import Any

import uvloop

from adapters.system.peer_threads import PeerThreads

_LOOKUPS = PeerThreads("names")


class _Loop(uvloop.Loop):
    async def getaddrinfo(
        self, host: str | bytes | None, port: str | bytes | int | None, **hints: int
    ) -> list[Any]:
        """uvloop looks up two names at a time, and callers choose names whose servers can hang."""
        return await _LOOKUPS.run(host, partial(socket.getaddrinfo, host, port, **hints))


def run(main: Coroutine[Any, Any, None]) -> None:
    uvloop.run(main, loop_factory=_Loop)
