"""A member of a pool, as its leader sees it."""

import asyncio
import os
import signal
import socket
import sys
from asyncio.subprocess import Process
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import structlog

from adapters.system.tasks import race, send_signal, terminate
from app.server.workers.messages import CONNECTION, HURRY, PING, TAKEN, Orders, StartupResult
from entities.errors import NewerFormat, StartupError
from entities.timing import TIMING

log = structlog.get_logger()

# A stuck member delays at most this many connections.
_MAX_UNTAKEN = 32
# Draining requests, stopping hosted control planes, and giving up on a database that is gone.
_STOP_SECONDS = 45
# Silence is counted in ticks, so that a pause of the whole machine is not blamed on a member.
_TICKS_UNTIL_SKIPPED = 5
_TICKS_UNTIL_KILLED = 60


class Member:
    def __init__(self, process: Process, channel: socket.socket, lifeline: int) -> None:
        self.process, self._channel = process, channel
        self._lifeline = os.fdopen(lifeline, "wb")
        self._untaken: deque[socket.socket] = deque()
        self._is_serving = False
        self._silent_ticks = 0
        self._metrics_port: int | None = None

    @property
    def metrics_port(self) -> int | None:
        return self._metrics_port if self._is_serving else None

    @classmethod
    async def spawn(cls, role: str) -> Self:
        """The member loads the code for its role, and then waits for `Orders`."""
        ours, theirs = socket.socketpair()
        watched, lifeline = os.pipe()
        with theirs, os.fdopen(watched, "rb") as stdin:
            try:
                # -P keeps the working directory off the import path.
                process = await asyncio.create_subprocess_exec(
                    *(
                        sys.executable,
                        "-P",
                        "-m",
                        "app.server.workers.main",
                        role,
                        str(theirs.fileno()),
                    ),
                    stdin=stdin,
                    pass_fds=[theirs.fileno()],
                    # Out of reach of Ctrl-C, so that the leader decides the order of stopping.
                    start_new_session=True,
                )
            except OSError as error:
                ours.close()
                os.close(lifeline)
                raise StartupError(
                    f"Cannot start a worker process: {error.strerror}. Try fewer --workers."
                ) from None
        ours.setblocking(False)
        return cls(process, ours, lifeline)

    async def start(self, orders: Orders) -> str:
        """Returns its announcement, once it can serve."""
        loop, line = asyncio.get_running_loop(), b""
        with suppress(ConnectionError):
            await loop.sock_sendall(self._channel, orders.encoded())
            while not line.endswith(b"\n") and (more := await loop.sock_recv(self._channel, 4096)):
                line += more
        if not line.endswith(b"\n"):
            status = await self.process.wait()
            raise StartupError(f"A worker process ended with status {status} as it started.")
        report = StartupResult.decoded(line)
        if report.failure:
            raise (NewerFormat if report.is_outdated else StartupError)(report.failure)
        self._metrics_port = report.metrics_port
        return report.announcement

    def offer(self, connection: socket.socket) -> bool:
        """The leader keeps its descriptor until the member takes it, in case the member dies."""
        is_stuck = len(self._untaken) >= _MAX_UNTAKEN or self._silent_ticks > _TICKS_UNTIL_SKIPPED
        if not self._is_serving or is_stuck:
            return False
        try:
            socket.send_fds(self._channel, [CONNECTION], [connection.fileno()])
        except OSError:
            return False
        self._untaken.append(connection)
        return True

    async def serve(self, on_room: Callable[[], None]) -> list[socket.socket]:
        """Runs until the member stops accepting. Returns the connections that it did not take."""
        self._is_serving = True
        on_room()
        await race(self._listen(on_room), self._kill_when_frozen())
        self._is_serving = False
        left, self._untaken = list(self._untaken), deque()
        return left

    def hurry(self) -> None:
        if self._is_serving:
            with suppress(OSError):
                self._channel.send(HURRY)

    async def close(self) -> int:
        """Stops the member gracefully if it still runs, and returns its exit status."""
        while self._untaken:
            self._untaken.pop().close()
        await terminate(self.process, _STOP_SECONDS)
        status = await self.process.wait()
        self._channel.close()
        self._lifeline.close()
        return status

    async def _listen(self, on_room: Callable[[], None]) -> None:
        with suppress(ConnectionError):
            while said := await asyncio.get_running_loop().sock_recv(self._channel, _MAX_UNTAKEN):
                self._silent_ticks = 0
                for _ in range(said.count(TAKEN)):
                    self._untaken.popleft().close()
                on_room()

    async def _kill_when_frozen(self) -> None:
        """An external probe cannot detect this, because the other members answer it."""
        while True:
            await asyncio.sleep(TIMING.worker_tick)
            self._silent_ticks += 1
            with suppress(OSError):
                if self._silent_ticks == 1:
                    self._channel.send(PING)
                elif self._silent_ticks == _TICKS_UNTIL_KILLED:
                    log.error("a worker process does not answer; killing it", pid=self.process.pid)
                    send_signal(self.process, signal.SIGKILL)
