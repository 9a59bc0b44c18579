"""Starts the members, passes connections to them, and replaces those that die or freeze."""

import asyncio
import socket
import time
from collections import deque
from dataclasses import replace
from itertools import cycle, islice

import structlog

from adapters.system.tasks import Backoff, race, stop, wait_for_event
from app.server.database import DatabaseAddress
from app.server.workers.member import Member
from app.server.workers.messages import Orders
from app.settings.settings import Settings
from entities.errors import NewerFormat, StartupError

log = structlog.get_logger()

_RETRY_SECONDS = 0.1
_STEADY_SECONDS = 60


class Pool:
    _database: DatabaseAddress

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._members: list[Member] = []
        self._turns = cycle(range(settings.workers))
        self._waiting: deque[socket.socket] = deque()
        self._all_dealt, self._stopping = asyncio.Event(), asyncio.Event()

    async def spawn(self) -> None:
        for _ in range(self._settings.workers):
            self._members.append(await Member.spawn(self._settings.role))

    async def start(self, database: DatabaseAddress, port: int) -> str:
        """Returns the announcement. One member starts first, and does the one-time setup."""
        first, *others = self._members
        announcement = await first.start(Orders(self._settings, database, 0, port))
        self._database = replace(database, is_unused=False)
        starts: list[asyncio.Future[object]] = [
            asyncio.ensure_future(each.start(Orders(self._settings, self._database, slot)))
            for slot, each in enumerate(others, 1)
        ]
        try:
            await asyncio.gather(*starts)
        finally:
            await stop(*starts)
        return announcement

    async def run(self, listener: socket.socket) -> None:
        """Until `stop`."""
        keepers = map(self._keep_filled, range(len(self._members)))
        await race(*keepers, self._accept(listener), self._stopping.wait())

    def metrics_ports(self) -> list[int | None]:
        return [member.metrics_port for member in self._members]

    def stop(self, hurry: bool) -> None:
        self._stopping.set()
        for member in self._members if hurry else ():
            member.hurry()

    async def close(self) -> None:
        while self._waiting:
            self._waiting.pop().close()
        await asyncio.gather(*(member.close() for member in self._members))
        self._members.clear()

    async def _accept(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError as error:
                log.warning("cannot accept a connection", reason=error.strerror)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            self._waiting.append(connection)
            self._dispatch()
            # While every member is busy, further connections wait in the listener's backlog.
            while self._waiting:
                self._all_dealt.clear()
                await wait_for_event(self._all_dealt, _RETRY_SECONDS)
                self._dispatch()

    def _dispatch(self) -> None:
        while self._waiting:
            in_turn = islice(self._turns, len(self._members))
            if not any(self._members[slot].offer(self._waiting[0]) for slot in in_turn):
                return
            self._waiting.popleft()
        self._all_dealt.set()

    async def _keep_filled(self, slot: int) -> None:
        backoff = Backoff(longest=30, first=0.1)
        while True:
            member, since = self._members[slot], time.monotonic()
            self._waiting += await member.serve(self._dispatch)
            self._dispatch()
            status = await member.close()
            log.warning("a worker process ended; replacing it", slot=slot, status=status)
            if time.monotonic() - since > _STEADY_SECONDS:
                backoff.reset()
            await self._replace(slot, backoff)

    async def _replace(self, slot: int, backoff: Backoff) -> None:
        while True:
            await asyncio.sleep(backoff.next())
            try:
                member = self._members[slot] = await Member.spawn(self._settings.role)
                await member.start(Orders(self._settings, self._database, slot))
            except NewerFormat:
                raise
            except StartupError as error:
                log.error("a worker process did not start; trying again", reason=str(error))
                await self._members[slot].close()
            else:
                log.info("the worker process is replaced", slot=slot, pid=member.process.pid)
                return
