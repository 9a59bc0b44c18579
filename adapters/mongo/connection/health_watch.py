"""Finds out when the database is down, and when it is back.

It has a client of its own, so that a queue of requests is never mistaken for an outage.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from pymongo import AsyncMongoClient
from pymongo.errors import OperationFailure

from adapters.mongo.connection.client import watching_client
from adapters.mongo.connection.outage import interrupt_calls, refusing_calls, successes
from adapters.mongo.failures import cause_of
from entities.base import Document
from entities.timing import TIMING

log = structlog.get_logger()

ELECTION_SECONDS = 20.0
"""How long to wait while a secondary answers. Replacing a dead primary takes about 12 seconds."""
# After a change of password, the connections that are already open still work.
_AUTHENTICATION_FAILED = 18


@asynccontextmanager
async def outages_noticed(url: str) -> AsyncIterator[None]:
    async with watching_client(url) as client:
        watching = asyncio.ensure_future(_Watch(client).run())
        try:
            yield
        finally:
            await _end(watching)


class _Watch:
    def __init__(self, client: AsyncMongoClient[Document]) -> None:
        self._client = client
        self._cause = ""

    async def run(self) -> None:
        while True:
            await asyncio.sleep(TIMING.database_ping)
            began, answer = time.monotonic(), asyncio.ensure_future(self._until_writable())
            try:
                if not await self._answers_in_time(answer):
                    log.error("the database is down; requests are refused", cause=self._cause)
                    await _refuse_until(answer)
                    log.info("the database is back", seconds=round(time.monotonic() - began))
            finally:
                await _end(answer)

    async def _answers_in_time(self, answer: asyncio.Future[None]) -> bool:
        """Counts steps and not time, so that a stall of this process is not blamed on the
        database. The count starts again whenever somebody else's call succeeds."""
        steps = 0
        while steps * TIMING.database_ping_poll < self._seconds_allowed():
            before = successes()
            await asyncio.wait([answer], timeout=TIMING.database_ping_poll)
            if answer.done():
                return True
            steps = steps + 1 if successes() == before else 0
        return False

    def _seconds_allowed(self) -> float:
        members = self._client.topology_description.known_servers
        may_elect = any(each.server_type_name == "RSSecondary" for each in members)
        return ELECTION_SECONDS if may_elect else TIMING.database_outage

    async def _until_writable(self) -> None:
        self._cause = "it does not answer"
        while True:
            try:
                if (await self._client.admin.command("hello"))["isWritablePrimary"]:
                    return
                self._cause = "it takes no writes"
            except OperationFailure as error:
                if error.code == _AUTHENTICATION_FAILED:
                    return
                self._cause = f"it answers with code {error.code}"
            except Exception as error:
                self._cause = cause_of(error)
            await asyncio.sleep(TIMING.database_ping_poll)


async def _refuse_until(answer: asyncio.Future[None]) -> None:
    with refusing_calls():
        while not answer.done():
            interrupt_calls()
            await asyncio.wait([answer], timeout=TIMING.database_ping_poll)


async def _end(task: asyncio.Future[None]) -> None:
    """The driver can drop a cancellation."""
    while task.cancel():
        await asyncio.wait([task], timeout=TIMING.database_ping_poll)
