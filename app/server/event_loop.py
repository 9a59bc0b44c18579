"""The server's event loop, and the signals that stop it."""

import asyncio
import signal
import socket
from collections.abc import Callable, Coroutine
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


class StopSignals:
    """Until `on_stop` is set, a signal cancels the task that made this."""

    def __init__(self) -> None:
        task = asyncio.current_task()
        assert task
        self._task, self._has_come = task, False
        self.on_stop: Callable[[bool], None] | None = None
        """Its argument is True on a second signal, which asks for a quick stop."""
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *(() if under_nohup else (signal.SIGHUP,))):
            asyncio.get_running_loop().add_signal_handler(number, self._receive)

    def _receive(self) -> None:
        is_repeated, self._has_come = self._has_come, True
        if self.on_stop:
            self.on_stop(is_repeated)
        elif not is_repeated:
            self._task.cancel()
