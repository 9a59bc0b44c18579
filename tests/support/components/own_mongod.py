"""A mongod on loopback for one test module, which may give it users or make it fail."""

import asyncio
import secrets
import shutil
from contextlib import asynccontextmanager, suppress

from pymongo import AsyncMongoClient
from pymongo.errors import PyMongoError

from tests.support.lab.processes import Daemon
from tests.support.waiting import eventually, free_port

SMALL = (
    "--oplogSize=16",
    "--wiredTigerEngineConfigString=log=(file_max=16MB)",
    "--setParameter=diagnosticDataCollectionEnabled=false",
)


async def is_primary(client, member=None):
    """With `member`, a new database is first made a replica set `rs0` of that one host."""
    with suppress(PyMongoError):
        hello = await client.admin.command("hello")
        if member and "setName" not in hello:
            config = {"_id": "rs0", "members": [{"_id": 0, "host": member}]}
            await client.admin.command("replSetInitiate", config)
        return hello["isWritablePrimary"]
    return False


@asynccontextmanager
async def mongod_with_users(mongod, directory):
    """Yields the address of a primary that requires a login, and a client of its root user."""
    port, key, data = free_port(), directory / "key", directory / "db"
    address = f"127.0.0.1:{port}"
    data.mkdir()
    key.touch(mode=0o600)
    key.write_text(secrets.token_hex(16))
    daemon = Daemon(
        directory / "mongod.log",
        *(mongod, f"--dbpath={data}", "--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket"),
        *("--replSet=rs0", f"--keyFile={key}", "--wiredTigerCacheSizeGB=0.25", *SMALL),
        "--setParameter=enableTestCommands=true",
    )
    options = {"directConnection": True, "serverSelectionTimeoutMS": 1000}
    try:
        async with AsyncMongoClient(address, **options) as first:
            await daemon.wait_until(lambda: is_primary(first, address))
            await first.admin.command("createUser", "root", pwd="root", roles=["root"])
        async with AsyncMongoClient(address, username="root", password="root") as root:
            await eventually(lambda: is_primary(root))
            yield address, root
    finally:
        await daemon.kill()
        await asyncio.to_thread(shutil.rmtree, data)
