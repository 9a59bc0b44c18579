"""The way into the database: records by kind and account, and transactions over them."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from pymongo import ReadPreference, WriteConcern
from pymongo.asynchronous.client_session import AsyncClientSession
from pymongo.read_concern import ReadConcern

from adapters.mongo.client import Database, settled
from adapters.mongo.failures import Contended, translated
from adapters.mongo.records import Records
from entities.base import Document
from entities.kind import Kind, R

T = TypeVar("T")

_RETRY_SECONDS = 20


class Store:
    def __init__(self, database: Database, session: AsyncClientSession | None = None) -> None:
        self.database = database
        self.session = session
        self._afterwards: list[Callable[[Store], Awaitable[object]]] = []

    def records(self, kind: Kind[R], account: str) -> Records[R]:
        return Records(self.database[kind.collection], self.session, kind, account)

    async def across_accounts(
        self, kind: Kind[R], where: Document, fields: tuple[str, ...] | None = None
    ) -> list[Document]:
        """For finding a token's account and for scheduling work; never for a caller's lists."""
        with translated():
            cursor = self.database[kind.collection].find(
                where | kind.subset, fields, session=self.session
            )
            return await cursor.to_list(None)

    async def transaction(self, change: Callable[["Store"], Awaitable[T]]) -> T:
        """Run `change` atomically. It may run several times, so it must have no other effect.

        Inside another transaction it joins that one. The drivers' own loop would also retry for
        two minutes while the database is down.
        """
        if self.session:
            return await change(self)
        deadline, pause = time.monotonic() + _RETRY_SECONDS, 0.005
        while True:
            try:
                tx, result = await self._attempt(change)
            except Contended:
                if time.monotonic() > deadline:
                    raise
            else:
                for effect in tx._afterwards:
                    await effect(self)
                return result
            await asyncio.sleep(random.uniform(0, pause))
            pause = min(pause * 2, 0.5)

    async def once_committed(self, effect: Callable[["Store"], Awaitable[object]]) -> None:
        """Run `effect` outside any transaction: now, or after this one has committed."""
        if self.session:
            self._afterwards.append(effect)
        else:
            await effect(self)

    async def _attempt(self, change: Callable[["Store"], Awaitable[T]]) -> tuple["Store", T]:
        with translated():
            session: AsyncClientSession = await settled(self.database.client.start_session())
            # Leaving the session aborts whatever was not committed.
            async with session:
                await settled(
                    session.start_transaction(
                        ReadConcern("snapshot"), WriteConcern("majority"), ReadPreference.PRIMARY
                    )
                )
                tx = Store(self.database, session)
                result = await change(tx)
                await session.commit_transaction()
                return tx, result

    async def ping(self) -> None:
        with translated():
            await self.database.command("ping")
