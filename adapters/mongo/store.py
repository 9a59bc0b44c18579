"""The database's entry point: records by kind and scope, and transactions over them."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import closing
from typing import TypeVar

from pymongo import ReadPreference, WriteConcern
from pymongo.asynchronous.client_session import AsyncClientSession
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.errors import ConnectionFailure
from pymongo.read_concern import ReadConcern

from adapters.mongo.connection.client import Database, settled
from adapters.mongo.deliveries import Outbox
from adapters.mongo.derived import Derived
from adapters.mongo.failures import Contended, translated
from adapters.mongo.lists.counts import Counts, Stamps, Stripes
from adapters.mongo.queries import mongo_query
from adapters.mongo.records import Records
from adapters.mongo.transactions.sessions import ended_afterwards
from adapters.mongo.transactions.slow_calls import SlowCalls, StartOver
from entities.access.rules import Scope
from entities.base import Document
from entities.errors import Unavailable
from entities.records.kind import Kind, R

T = TypeVar("T")

_RETRY_SECONDS = 20


class Store:
    def __init__(
        self,
        database: Database,
        session: AsyncClientSession | None = None,
        calls: SlowCalls | None = None,
        parent: "Store | None" = None,
    ) -> None:
        self.database = database
        self.session = session
        self.is_discarded = False
        self.counts: Counts = parent.counts if parent else Counts()
        self.derived: Derived = parent.derived if parent else Derived()
        self.stamps = Stamps()
        self.outbox: Outbox = Outbox(parent.outbox if parent else None)
        self._stripes: Stripes = parent._stripes if parent else Stripes()
        self._collections: dict[str, AsyncCollection[Document]] = (
            parent._collections if parent else {}
        )
        self._calls = calls
        self._afterwards: list[Callable[[Store], Awaitable[object]]] = []

    def records(self, kind: Kind[R], scope: Scope | str) -> Records[R]:
        """What a caller's scope holds, or for the server's own work all of the named account."""
        if isinstance(scope, str):
            return Records(self, kind, scope, {})
        return Records(self, kind, scope.account, scope.visible(kind), scope.masking(kind))

    def collection(self, kind: Kind[R]) -> AsyncCollection[Document]:
        """Cached, because the drivers build a new object on every access."""
        if (name := kind.collection) not in self._collections:
            self._collections[name] = self.database[name]
        return self._collections[name]

    async def across_accounts(
        self, kind: Kind[R], where: Document, fields: tuple[str, ...] | None = None
    ) -> list[Document]:
        """For finding a token's account and for scheduling work; never for a caller's lists."""
        with translated():
            query = mongo_query(where | kind.subset)
            return (
                await self.collection(kind).find(query, fields, session=self.session).to_list(None)
            )

    async def transaction(self, change: Callable[["Store"], Awaitable[T]]) -> T:
        """Run `change` atomically. It may run several times, so it must have no other effect.

        Inside another transaction it joins that one. The drivers' own loop would also retry for
        two minutes while the database is down.
        """
        if self.session:
            return await change(self)
        with closing(SlowCalls()) as calls:
            tx, result = await self._until_done(change, calls)
        for effect in () if tx.is_discarded else tx._afterwards:
            await effect(self)
        return result

    def apart(self) -> "Store":
        """The same database, outside this transaction."""
        return Store(self.database, parent=self)

    def discard(self) -> None:
        """Make this transaction, and any that it has joined, abort instead of committing."""
        assert self.session
        self.is_discarded = True

    async def slow_call(self, key: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        """Await something slow that does not use the store, such as a cloud or a plugin.

        A transaction asks once for each key, however often it runs, and gives up its locks while
        an answer is slow to come.
        """
        return await (self._calls.answer(key, ask) if self._calls else ask())

    async def once_committed(self, effect: Callable[["Store"], Awaitable[object]]) -> None:
        """Run `effect` outside any transaction: now, or after this one has committed."""
        if self.session:
            self._afterwards.append(effect)
        else:
            await effect(self)

    async def _until_done(
        self, change: Callable[["Store"], Awaitable[T]], calls: SlowCalls
    ) -> tuple["Store", T]:
        deadline, pause = time.monotonic() + _RETRY_SECONDS, 0.005
        while True:
            try:
                return await self._attempt(change, calls)
            except StartOver:
                await calls.settle()
                deadline = time.monotonic() + _RETRY_SECONDS
            except Unavailable as error:
                if not _may_run_again(error) or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(random.uniform(0, pause))
                pause = min(pause * 2, 0.5)

    async def _attempt(
        self, change: Callable[["Store"], Awaitable[T]], calls: SlowCalls
    ) -> tuple["Store", T]:
        with self._stripes.one() as stripe, translated():
            session: AsyncClientSession = await settled(self.database.client.start_session())
            async with ended_afterwards(session):
                await settled(
                    session.start_transaction(
                        ReadConcern("snapshot"), WriteConcern("majority"), ReadPreference.PRIMARY
                    )
                )
                tx = Store(self.database, session, calls, self)
                result = await change(tx)
                if not tx.is_discarded:
                    await tx.outbox.write(tx)
                    await tx.stamps.write(self.database, session, stripe)
                    await _commit(session)
                return tx, result


def _may_run_again(error: Unavailable) -> bool:
    """True after a write conflict, or if the primary was lost before the commit."""
    cause = error.__cause__
    return isinstance(error, Contended) or (
        isinstance(cause, ConnectionFailure)
        and cause.has_error_label("TransientTransactionError")
        and not cause.timeout
    )


async def _commit(session: AsyncClientSession) -> None:
    """The driver has already asked a second time if the first answer was lost."""
    try:
        with translated():
            await session.commit_transaction()
    except Contended:
        raise
    except Unavailable:
        raise Unavailable(
            "The database is not answering, and the change may have been made. Read the record "
            "before you try again, or repeat the request with its Idempotency-Key."
        ) from None
