"""A real MongoDB replica set of three members on loopback, and the ways to upset it."""

import asyncio
import shutil
import signal
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from pymongo import AsyncMongoClient, WriteConcern
from pymongo.errors import PyMongoError

from tests.support.lab.processes import Daemon
from tests.support.waiting import eventually, free_port

_NAME = "three"
_KEPT_HOURS = 24
_BRIEFLY_KEPT_HOURS = 8 / 3600
_FILLER = bytes(128 * 1024)
_ARGUMENTS = (
    "--bind_ip=127.0.0.1",
    "--nounixsocket",
    f"--replSet={_NAME}",
    # Only its retention keeps the oplog from rolling over, and that can be changed at any time.
    "--oplogSize=1",
    f"--oplogMinRetentionHours={_KEPT_HOURS}",
    "--wiredTigerCacheSizeGB=0.25",
    "--wiredTigerEngineConfigString=log=(file_max=16MB)",
    "--noscripting",
    "--quiet",
    "--slowms=5000",
    "--setParameter=diagnosticDataCollectionEnabled=false",
    "--setParameter=enableTestCommands=true",
)


class Member:
    def __init__(self, directory, mongod):
        self._directory, self._mongod, self._port = directory, mongod, free_port()
        self.host = f"127.0.0.1:{self._port}"
        self.client = AsyncMongoClient(
            self.host,
            directConnection=True,
            serverSelectionTimeoutMS=1000,
            heartbeatFrequencyMS=500,
        )
        self._daemon = None
        (directory / "db").mkdir(parents=True)

    async def start(self):
        place = f"--dbpath={self._directory / 'db'}", f"--port={self._port}"
        self._daemon = Daemon(self._directory / "mongod.log", self._mongod, *place, *_ARGUMENTS)
        await self._daemon.wait_until(self.hello)

    async def kill(self):
        if self._daemon:
            await self._daemon.kill()

    def freeze(self):
        self._daemon.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._daemon.process.send_signal(signal.SIGCONT)

    async def command(self, name, value=1, **arguments):
        return await self.client.admin.command(name, value, **arguments)

    async def hello(self):
        """Empty while it does not answer."""
        with suppress(PyMongoError, TimeoutError):
            async with asyncio.timeout(3):
                return await self.command("hello")
        return {}

    @asynccontextmanager
    async def failing(self, point, mode="alwaysOn", **data):
        """With one of MongoDB's own fail points."""
        await self.command("configureFailPoint", point, mode=mode, data=data)
        try:
            yield
        finally:
            await self.command("configureFailPoint", point, mode="off")

    async def oplog_end(self, direction):
        """The time of its oldest entry for 1, and of its newest for -1."""

        async def read():
            # The entry may be dropped while it is being read.
            with suppress(PyMongoError):
                oplog = self.client.local["oplog.rs"]
                return (await oplog.find_one({}, ["ts"], sort=[("$natural", direction)]))["ts"]

        return await eventually(read)


class ReplicaSet:
    def __init__(self, directory, mongod, election_seconds=10):
        self._directory, self._election_seconds = directory, election_seconds
        self.members = [Member(directory / name, mongod) for name in "abc"]
        self.url = f"mongodb://{','.join(each.host for each in self.members)}/?replicaSet={_NAME}"

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            stack.callback(_remove_data, self._directory)
            for member in self.members:
                stack.push_async_callback(member.kill)
                stack.push_async_callback(member.client.close)
            await asyncio.gather(*(each.start() for each in self.members))
            await self._initiate()
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._running.aclose()

    async def primary(self):
        async def elected():
            for member in self.members:
                if (await member.hello()).get("isWritablePrimary"):
                    return member
            return None

        return await eventually(elected, timeout=180)

    def others(self, member):
        return [each for each in self.members if each is not member]

    async def until_whole(self):
        """Until all three members have taken a write."""

        async def is_whole():
            with suppress(PyMongoError):
                return await self._write_to_all(b"")

        await eventually(is_whole, timeout=180)

    async def step_down(self):
        """Returns the new primary."""

        async def successor():
            former = await self.primary()
            with suppress(PyMongoError):
                await former.command("replSetStepDown", 6, secondaryCatchUpPeriodSecs=5)
            return (primary := await self.primary()) is not former and primary

        return await eventually(successor, timeout=180)

    async def lose_history(self):
        """Roll every member's oplog over, until nothing is left of what was written so far."""
        newest = await (await self.primary()).oplog_end(-1)

        async def is_gone():
            with suppress(PyMongoError):
                await self._write_to_all(_FILLER)
                # Nothing is dropped that is newer than the last checkpoint.
                await asyncio.gather(*(each.command("fsync") for each in self.members))
            return all([await each.oplog_end(1) > newest for each in self.members])

        await self._keep_history(_BRIEFLY_KEPT_HOURS)
        await eventually(is_gone, timeout=180, interval=1)
        await self._keep_history(_KEPT_HOURS)

    async def _keep_history(self, hours):
        for member in self.members:
            await member.command("replSetResizeOplog", minRetentionHours=float(hours))

    async def _write_to_all(self, data):
        everywhere = WriteConcern(len(self.members), wtimeout=5000)
        filler = (await self.primary()).client.get_database("filler", write_concern=everywhere)
        return await filler.filler.insert_one({"data": data})

    async def _initiate(self):
        first = self.members[0]
        config = {
            "_id": _NAME,
            "members": [{"_id": n, "host": each.host} for n, each in enumerate(self.members)],
            "settings": {
                "electionTimeoutMillis": self._election_seconds * 1000,
                "heartbeatIntervalMillis": 500,
            },
        }

        async def is_initiated():
            with suppress(PyMongoError):
                await first.command("replSetInitiate", config)
            return "setName" in await first.hello()

        async def has_primary():
            # Nobody would stand before the election timeout.
            with suppress(PyMongoError):
                await first.command("replSetStepUp")
            return "primary" in await first.hello()

        await eventually(is_initiated)
        await eventually(has_primary, timeout=180, interval=0.3)
        await self.until_whole()


def _remove_data(directory):
    for data in directory.glob("*/db"):
        shutil.rmtree(data)
