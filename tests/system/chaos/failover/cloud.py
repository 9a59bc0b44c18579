"""A managed cluster on simulated AWS, whose pool is resized again and again."""

import asyncio
import random
from functools import partial
from types import SimpleNamespace

from services.records.feed import retry_outages
from tests.support.api import node_pools
from tests.support.api.managed_clusters import managed_input
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.waiting import eventually

_CLUSTER, _POOL = "shop", "workers"
_CREATE = "mutation ($c: ClusterIn!) { infra_createCluster(cluster: $c) { id } }"
_MACHINES = """query ($page: CursorPaginationIn) { infra_listMachines(pagination: $page) {
  pageInfo { endCursor hasNextPage }
  edges { node { metadata { name } instanceId phase markedForDeletion status { checks } } }
} }"""


class PatientCloud(SimulatedFleet):
    """Its nodes wait out an election, as they read from the database what they are to be."""

    def _records(self, kind):
        records = super()._records(kind)
        return SimpleNamespace(
            get=lambda where: retry_outages(partial(records.get, where)),
            all=lambda where: retry_outages(partial(records.all, where)),
        )

    async def _may_found(self, cluster):
        return await retry_outages(partial(super()._may_found, cluster))

    async def _play_kubelets(self, *arguments):
        await retry_outages(partial(super()._play_kubelets, *arguments))


class Scaler:
    def __init__(self, client, cloud):
        self._client, self._cloud = client, cloud
        self._size = 0
        self.asked_for = 1
        """The control-plane machine, and every growth of the pool."""
        self.launched = set()
        self.resizes = 0
        self.is_ending = False
        cloud.aws.faults.after_call = self._note_instances

    async def build(self):
        await self._client.ask(_CREATE, c=managed_input(_CLUSTER, "aws"))
        await self._resize(node_pools.CREATE, 0)

    async def keep_resizing(self):
        chance = random.Random(1)
        while not self.is_ending:
            size = chance.randint(2, 4) if self._size < 2 else chance.randint(0, 1)
            await self._resize(node_pools.UPDATE, size)
            self.resizes += 1

    async def _resize(self, mutation, size):
        """Returns once the machines are that many, and are exactly the cloud's instances."""
        self.asked_for += max(size - self._size, 0)
        self._size = size
        pool = node_pools.pool_input(_POOL, size, size, aws=node_pools.on_demand(gpu=False))
        await self._client.ask(mutation, cluster=_CLUSTER, pool=pool)

        async def has_settled():
            machines = await self._client.nodes(_MACHINES)
            states = [(each["phase"], each["markedForDeletion"]) for each in machines]
            assert states == [("Running", False)] * (size + 1), machines
            running = await asyncio.to_thread(self._cloud.aws.instances)
            assert {each["instanceId"] for each in machines} == {each.id for each in running}
            return True

        await eventually(has_settled, timeout=400, interval=0.5)

    def _note_instances(self, call):
        if call in ("RunInstances", "CreateFleet"):
            self.launched |= {(each.name, each.id) for each in self._cloud.aws.instances()}
