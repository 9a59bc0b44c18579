"""A throwaway database on a real MongoDB replica set."""

import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs

import psutil
from pymongo.errors import OperationFailure

from adapters.mongo.connection.client import open_database
from adapters.mongo.embedded import embedded_mongo
from adapters.mongo.store import Store
from adapters.toolchain import MONGOD, locate
from entities.errors import StartupError


@dataclass(frozen=True)
class BenchDatabase:
    url: str = field(repr=False)
    """Names the throwaway database, so it suits FLEETGRAPH_MONGO_URL."""
    store: Store
    pid: int | None
    """None when mongod is not a process of this machine."""
    version: str
    directory: Path
    """For files that last as long as the database."""


@asynccontextmanager
async def throwaway_database(mongo_url: str | None = None) -> AsyncIterator[BenchDatabase]:
    """With `mongo_url`, a new database is made there and dropped; no other one is touched."""
    name = f"fleetgraph_bench_{secrets.token_hex(4)}"
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        url = mongo_url or await stack.enter_async_context(
            embedded_mongo(directory / "mongo", await locate(MONGOD))
        )
        try:
            database = await stack.enter_async_context(open_database(url, "pymongo", name))
        except StartupError as error:
            raise StartupError(str(error).replace("FLEETGRAPH_MONGO_URL", "--mongo-url")) from None
        if mongo_url:
            stack.push_async_callback(database.command, "dropDatabase")
        store, version = Store(database), (await database.command("buildInfo"))["version"]
        yield BenchDatabase(with_database(url, name), store, await _pid(store), version, directory)


def with_database(url: str, name: str) -> str:
    """The URL with another default database. Its user still signs in where it did."""
    address, _, query = url.partition("?")
    scheme, _, rest = address.partition("://")
    hosts, _, previous = rest.partition("/")
    options = [query] if query else []
    if "@" in hosts and previous and "authsource" not in parse_qs(query.lower()):
        options.append(f"authSource={previous}")
    elif "@" in hosts and scheme == "mongodb" and "authsource" not in parse_qs(query.lower()):
        options.append("authSource=admin")
    return f"{scheme}://{hosts}/{name}?{'&'.join(options)}".removesuffix("?")


async def _pid(store: Store) -> int | None:
    with suppress(OperationFailure, psutil.Error):
        status = await store.database.command("serverStatus")
        process = psutil.Process(int(status["pid"]))
        if process.name() == "mongod":
            return process.pid
    return None
