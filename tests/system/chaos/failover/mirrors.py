"""Simulated clusters for the replicas to share and watch."""

import math
import sys
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial

from adapters.mongo.failures import translated
from adapters.mongo.reconciling.leases import LEASES
from benchmarks.fleet import objects, simulator
from benchmarks.served import ROOT, served
from entities.clusters.cluster import CLUSTERS
from services.records.feed import retry_outages
from tests.support.api.operations import CREATE_CLUSTER, cluster_input
from tests.support.waiting import eventually, free_port
from tests.system.chaos.failover.client import Refused, Request

_RESTARTS = """query ($cluster: String!, $name: String!) {
  infra_getPod(clusterName: $cluster, namespace: "shop", name: $name) { status { restarts } }
}"""


@asynccontextmanager
async def simulated_clusters(count):
    """Yields the URL that takes orders."""
    port = free_port()
    numbers = map(str, (count, objects.FEWEST, free_port(), port))
    command = [sys.executable, "-m", simulator.__name__, *numbers]
    env = {"PYTHONPATH": str(ROOT)}
    async with served("simulator", command, port, env, ready=simulator.READY) as running:
        yield running.url


class Mirrors:
    def __init__(self, client, http, url, database):
        self._client, self._http, self._url, self._database = client, http, url, database
        self._names = []

    async def attach(self):
        for kubeconfig in await self._order("kubeconfigs"):
            self._names.append(name := f"cluster-{len(self._names)}")
            await self._client.ask(
                CREATE_CLUSTER, cluster=cluster_input(name, kubeconfig=kubeconfig)
            )

    async def until_all_are_watched(self, through):
        """Changes a pod in each cluster, and waits until the replica `through` shows them all."""
        changes = [await self._order("change", cluster=n) for n in range(len(self._names))]
        for cluster, change in zip(self._names, changes, strict=True):
            await eventually(partial(self._shows, through, cluster, change), 240, interval=0.25)

    async def until_shared_evenly(self, replicas):
        """Returns how many clusters each replica has."""

        async def shares():
            total, holders = await retry_outages(self._holders)
            found = sorted(Counter(holders).values())
            assert (sum(found), len(found)) == (total, replicas), found
            assert found[-1] <= math.ceil(total / replicas), found
            return found

        return await eventually(shares, 240, interval=0.5)

    async def replicas(self):
        """Those that have an entry among the leases, expired or not."""
        with translated():
            return set(await self._database[LEASES].distinct("_id", {"isReplica": True}))

    async def _holders(self):
        with translated():
            total = await self._database[CLUSTERS.collection].count_documents({})
            of_clusters = {"_id": {"$regex": f"^{CLUSTERS.collection}/"}}
            leases = await self._database[LEASES].find(of_clusters).to_list(None)
        return total, [each["holder"] for each in leases]

    async def _shows(self, through, cluster, change):
        request = Request(_RESTARTS, {"cluster": cluster, "name": change["name"]})
        try:
            pod = await self._client.send(request, first_to=through)
        except Refused as refusal:
            if refusal.code != "NOT_FOUND":
                raise
            return False
        return pod["status"]["restarts"] >= change["restarts"]

    async def _order(self, name, **parameters):
        async with self._http.post(f"{self._url}/{name}", params=parameters) as response:
            return await response.json()
