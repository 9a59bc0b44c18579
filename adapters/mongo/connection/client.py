"""Creates the client, and hides the few differences between Motor and PyMongo's async client.

The rest of the package is typed against PyMongo. Wherever only one of the two returns an
awaitable, the call goes through `settled`.
"""

import inspect
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any, Literal, TypeAlias, TypeVar, cast, overload

from pymongo import AsyncMongoClient
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import ConfigurationError, InvalidName

from adapters.mongo.connection import lock_waits
from adapters.mongo.connection.elections import CaughtUp
from adapters.mongo.connection.requirements import require_suitable
from adapters.mongo.connection.url import check_url, unusable_url
from adapters.mongo.transactions.sessions import serialise_motor_sessions
from entities.base import Document

T = TypeVar("T")
Driver: TypeAlias = Literal["motor", "pymongo"]
Database: TypeAlias = AsyncDatabase[Document]

DEFAULT_DATABASE = "fleetgraph"
_OPTIONS: dict[str, Any] = {
    "tz_aware": True,
    "w": "majority",
    # A write that a failover rolls back must never be seen: its revision would be used again.
    "readConcernLevel": "majority",
    # A secondary may not have heard yet of a write, such as a token's revocation.
    "readPreference": "primary",
    "appname": "fleetgraph",
    "serverSelectionTimeoutMS": 5_000,
    "connectTimeoutMS": 5_000,
    "socketTimeoutMS": 30_000,
    # A new primary is used from the first heartbeat that shows it caught up.
    "heartbeatFrequencyMS": 1_000,
}

lock_waits.make_cancellable()


@overload
async def settled(result: Awaitable[T]) -> T: ...
@overload
async def settled(result: T) -> T: ...
async def settled(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


@asynccontextmanager
async def open_database(
    url: str, driver: Driver, name: str | None = None
) -> AsyncIterator[Database]:
    check_url(url)
    try:
        client = _client(url, driver)
    except (ConfigurationError, ValueError) as error:
        # What is left after the check are options that contradict each other.
        raise unusable_url(f"{str(error).rstrip('.')}.") from None
    try:
        database = _database(client, name)
        await require_suitable(database)
        yield database
    finally:
        await settled(client.close())


def watching_client(url: str) -> AsyncMongoClient[Document]:
    """A client for health checks. It shares no thread or connection with the main one."""
    brisk: dict[str, Any] = {"socketTimeoutMS": 5_000, "serverSelectionTimeoutMS": 1_000}
    return AsyncMongoClient(url, **_OPTIONS | brisk, minPoolSize=0)


def _database(client: AsyncMongoClient[Document], name: str | None) -> Database:
    try:
        return client[name] if name else client.get_default_database(DEFAULT_DATABASE)
    except InvalidName:
        raise unusable_url("MongoDB does not allow its database's name.") from None


def _client(url: str, driver: Driver) -> AsyncMongoClient[Document]:
    caught_up = CaughtUp()
    listeners = [*_OPTIONS.get("event_listeners", ()), caught_up]
    options: dict[str, Any] = {
        **_OPTIONS,
        "event_listeners": listeners,
        "server_selector": caught_up.select,
    }
    if driver == "pymongo":
        return AsyncMongoClient(url, **options)
    from motor.motor_asyncio import AsyncIOMotorClient

    serialise_motor_sessions()
    return cast(AsyncMongoClient[Document], AsyncIOMotorClient(url, **options))
