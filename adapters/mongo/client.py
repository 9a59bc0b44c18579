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
from pymongo.errors import ConfigurationError, ConnectionFailure, OperationFailure

from adapters.mongo import lock_waits
from adapters.mongo.elections import CaughtUp
from adapters.mongo.sessions import make_motor_take_turns
from entities.base import Document
from entities.errors import StartupError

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
    try:
        client = _client(url, driver)
    except (ConfigurationError, ValueError) as error:
        # The driver's message can quote the URL, password and all.
        raise StartupError(
            f"FLEETGRAPH_MONGO_URL is not a usable MongoDB URL ({type(error).__name__}). Write it "
            "as mongodb://USER:PASSWORD@HOST:27017/?replicaSet=NAME, with the password URL-encoded."
        ) from None
    try:
        database = client[name] if name else client.get_default_database(DEFAULT_DATABASE)
        await _require_replica_set(database)
        yield database
    finally:
        await settled(client.close())


def watching_client(url: str) -> AsyncMongoClient[Document]:
    """For asking how the database is. It shares no thread or connection with the work."""
    brisk: dict[str, Any] = {"socketTimeoutMS": 5_000, "serverSelectionTimeoutMS": 1_000}
    return AsyncMongoClient(url, **_OPTIONS | brisk, minPoolSize=0)


def cause_of(error: Exception) -> str:
    """Without the settings and the list of members that the driver appends."""
    return str(error).split(", Timeout:")[0].split(" (configured timeouts")[0]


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

    make_motor_take_turns()
    return cast(AsyncMongoClient[Document], AsyncIOMotorClient(url, **options))


async def _require_replica_set(database: Database) -> None:
    try:
        hello = await database.command("hello")
        await database.list_collection_names()
    except (ConnectionFailure, ConfigurationError) as error:
        raise StartupError(
            f"Cannot reach a MongoDB replica set at FLEETGRAPH_MONGO_URL: {cause_of(error)}"
        ) from None
    except OperationFailure as error:
        raise StartupError(
            f"MongoDB refused the user in FLEETGRAPH_MONGO_URL (code {error.code}). Check its "
            f"password, and that it has the readWrite role on the database {database.name!r}."
        ) from None
    if "setName" not in hello and hello.get("msg") != "isdbgrid":
        raise StartupError(
            "FLEETGRAPH_MONGO_URL names a standalone MongoDB, and fleetgraph needs a replica set "
            "for transactions and change streams. Start mongod with --replSet rs0 and run "
            "rs.initiate() once, or unset the variable to let fleetgraph run its own."
        )
