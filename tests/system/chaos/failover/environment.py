"""Three server processes on a three-member replica set, with clusters and a cloud to look after."""

import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass

import aiohttp
import pytest

from tests.support.api import in_process
from tests.support.components.replica_set import ReplicaSet
from tests.support.components.server import Server
from tests.system.chaos.failover.client import Client
from tests.system.chaos.failover.cloud import PatientCloud, Scaler
from tests.system.chaos.failover.load import Load
from tests.system.chaos.failover.mirrors import Mirrors, simulated_clusters
from tests.system.chaos.failover.subscriber import Subscriber

DRIVERS = ("motor", "pymongo", "motor")
_DATABASE = "failover"


class Replica(Server):
    _earlier_output = ""

    @property
    def whole_output(self):
        return self._earlier_output + self.output

    async def restart(self):
        self._earlier_output = self.whole_output
        await self.start()

    async def stop(self, how=signal.SIGKILL):
        """It may be frozen."""
        return await super().stop(how)


@dataclass
class Environment:
    mongo: ReplicaSet
    replicas: list[Replica]
    client: Client
    load: Load
    subscribers: dict[Replica, Subscriber]
    mirrors: Mirrors
    scaler: Scaler


@asynccontextmanager
async def open_environment(directory, mongod, *, clusters, election_seconds):
    """`clusters` includes the managed one."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        mongo = await enter(ReplicaSet(directory / "mongo", mongod, election_seconds))
        orders = await enter(simulated_clusters(clusters - 1))
        with pytest.MonkeyPatch.context() as patch:
            # The cloud's own backend only reads; the replicas do the work.
            patch.setattr(in_process, "reconciling", lambda _: nullcontext())
            patch.setattr(in_process, "recycled_backend", _backend)
            (directory / "cloud").mkdir()
            cloud = await enter(PatientCloud(mongo.url, directory / "cloud"))
        env = {
            "FLEETGRAPH_MONGO_URL": mongo.url.replace("/?", f"/{_DATABASE}?"),
            "FLEETGRAPH_KEY_RING": str(directory / "cloud/key-ring.json"),
            "FLEETGRAPH_BOOTSTRAP_TOKEN": in_process.OPERATOR_TOKEN,
            "AWS_ENDPOINT_URL": cloud.aws.url,
        }
        replicas = [
            Replica(directory / f"replica-{number}", env | {"FLEETGRAPH_MONGO_DRIVER": driver})
            for number, driver in enumerate(DRIVERS)
        ]
        async with asyncio.TaskGroup() as starts:
            for replica in replicas:
                starts.create_task(enter(replica))
        unlimited = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout()}
        http = await enter(aiohttp.ClientSession(**unlimited))
        client = Client(http, replicas, cloud.api.headers)
        mirrors = Mirrors(client, http, orders, cloud.backend.store.database)
        await mirrors.attach()
        subscribers = {each: Subscriber(client, each) for each in replicas}
        listening = await enter(asyncio.TaskGroup())
        for subscriber in subscribers.values():
            stack.callback(listening.create_task(subscriber.listen()).cancel)
        yield Environment(
            mongo,
            replicas,
            client,
            Load(client),
            subscribers,
            mirrors,
            Scaler(client, cloud),
        )


def _backend(*arguments, **settings):
    return in_process.installed_backend(*arguments, database=_DATABASE, **settings)
