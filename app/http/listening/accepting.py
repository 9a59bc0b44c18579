"""Accepting connections without reading from them, which the event loop's own server would do."""

import asyncio
import socket
from collections.abc import Callable

import structlog

log = structlog.get_logger()

_AT_ONCE = 128
_RETRY_SECONDS = 0.1


class Acceptor:
    def __init__(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        self._listener, self._serve = listener, serve
        self._loop = asyncio.get_running_loop()
        self._retry: asyncio.TimerHandle | None = None
        listener.setblocking(False)
        self._listen()

    def close(self) -> None:
        if self._retry:
            self._retry.cancel()
        self._loop.remove_reader(self._listener.fileno())

    def _listen(self) -> None:
        self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            for _ in range(_AT_ONCE):
                self._serve(self._listener.accept()[0])
        except (BlockingIOError, ConnectionAbortedError):
            pass
        except OSError as error:
            log.warning("cannot accept a connection", reason=error.strerror)
            self.close()
            self._retry = self._loop.call_later(_RETRY_SECONDS, self._listen)
