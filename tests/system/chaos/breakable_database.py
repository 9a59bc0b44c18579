"""A server on a database that can be killed, frozen or left without disk space."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import psutil
from pymongo import AsyncMongoClient
from pymongo.errors import ConnectionFailure, OperationFailure

from tests.support.api.in_process import OPERATOR_TOKEN
from tests.support.components.server import COMMAND, Server
from tests.support.lab.processes import Daemon
from tests.support.waiting import eventually, free_port
from tests.system.chaos.private_mounts import private_mounts

_DISK_MEBIBYTES = 640
"""MongoDB builds no index with less than 500 MB free."""


class _Database:
    """Each fault lasts as long as its context."""

    disk = None

    def __init__(self, directory, mongod):
        # It is started through this link, so it stays down while the link is gone.
        self._link, self._mongod = directory / "mongod", mongod
        self._link.symlink_to(mongod)

    @asynccontextmanager
    async def killed(self):
        self._link.unlink()
        self.process().kill()
        try:
            yield
        finally:
            self._link.symlink_to(self._mongod)

    @asynccontextmanager
    async def frozen(self):
        process = self.process()
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    @asynccontextmanager
    async def full(self):
        async def keep_full():
            while True:
                await asyncio.sleep(0.05)
                self.disk.fill()

        await asyncio.to_thread(self.disk.fill)
        filling = asyncio.ensure_future(keep_full())
        try:
            yield
        finally:
            filling.cancel()
            self.disk.free()


class Embedded(_Database):
    async def start(self, stack, server, mounts):
        self._server = server
        server.env["FLEETGRAPH_MONGOD_PATH"] = str(self._link)
        if mounts:
            self.disk = await mounts.small_disk(server.data_dir, _DISK_MEBIBYTES)
            server.command = mounts.program(COMMAND)

    def process(self):
        children = psutil.Process(self._server.process.pid).children()
        (found,) = [each for each in children if each.name() == "mongod"]
        return found


class External(_Database):
    """A replica set of one on a TCP port, restarted as a service manager would."""

    async def start(self, stack, server, mounts):
        self._data, self._port, self._program = self._link.with_name("db"), free_port(), self._link
        self._data.mkdir()
        if mounts:
            self.disk = await mounts.small_disk(self._data, _DISK_MEBIBYTES)
            self._program = mounts.program(self._link)
        self._spawn()
        stack.push_async_callback(lambda: self._daemon.kill())
        await self._initiate(f"127.0.0.1:{self._port}")
        stack.callback(asyncio.ensure_future(self._keep_running()).cancel)
        server.env["FLEETGRAPH_MONGO_URL"] = f"mongodb://127.0.0.1:{self._port}/?replicaSet=one"

    def process(self):
        return psutil.Process(self._daemon.process.pid)

    def _spawn(self):
        self._daemon = Daemon(
            self._link.with_suffix(".log"),
            self._program,
            f"--dbpath={self._data}",
            f"--port={self._port}",
            "--bind_ip=127.0.0.1",
            "--nounixsocket",
            "--replSet=one",
            "--wiredTigerCacheSizeGB=0.25",
            "--wiredTigerEngineConfigString=log=(file_max=16MB)",
        )

    async def _keep_running(self):
        while True:
            await asyncio.sleep(1)
            if self._daemon.process.poll() is not None:
                self._spawn()

    async def _initiate(self, host):
        async def is_primary():
            with suppress(ConnectionFailure, OperationFailure):
                hello = await client.admin.command("hello")
                if "setName" not in hello:
                    config = {"_id": "one", "members": [{"_id": 0, "host": host}]}
                    await client.admin.command("replSetInitiate", config)
                return hello["isWritablePrimary"]

        async with AsyncMongoClient(host, directConnection=True) as client:
            await eventually(is_primary, 180)


@asynccontextmanager
async def server_on(kind, directory, mongod, driver, *, small_disk=False):
    """Yields the server and its database, which is of the class `kind`."""
    env = {
        "FLEETGRAPH_BOOTSTRAP_TOKEN": OPERATOR_TOKEN,
        "FLEETGRAPH_MONGO_DRIVER": driver,
        "FLEETGRAPH_LOG_FORMAT": "json",
    }
    server, database = Server(directory / "server", env), kind(directory, mongod)
    async with AsyncExitStack() as stack:
        mounts = await stack.enter_async_context(private_mounts(directory)) if small_disk else None
        await database.start(stack, server, mounts)
        yield await stack.enter_async_context(server), database
