"""Pools on one running cluster of a `SimulatedFleet`."""

from contextlib import asynccontextmanager

from tests.support.api.node_pools import (
    CREATE,
    DELETE,
    GET,
    UPDATE,
    on_demand,
    pod_spec,
    pool_input,
)
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.timing import override_timing

CLUSTER = "prod"
LIST = """query ($cluster: String!) {
  infra_listNodePools(clusterName: $cluster) { edges { node { displayName } } }
}"""


class Pools:
    def __init__(self, cloud):
        self.cloud, self.api, self.plane = cloud, cloud.api, cloud.planes[CLUSTER]

    async def create(self, name, least, most, **spec):
        spec = spec if "gcp" in spec else {"aws": on_demand()} | spec
        await self.api.call(CREATE, cluster=CLUSTER, pool=pool_input(name, least, most, **spec))

    async def update(self, name, least, most, **spec):
        await self.api.call(UPDATE, cluster=CLUSTER, pool=pool_input(name, least, most, **spec))

    async def when(self, name, condition):
        async def probe():
            pool = await self.api.one(GET, cluster=CLUSTER, name=name)
            pool["machines"] = [edge["node"] for edge in pool["machines"]["edges"]]
            assert condition(pool), (pool["status"]["checks"], pool["machines"])
            return pool

        return await self.cloud.until(probe)

    async def settled(self, name, count):
        def is_settled(pool):
            phases = [each["phase"] for each in pool["machines"] if not each["markedForDeletion"]]
            is_synced = pool["syncStatus"]["state"] == "UPDATED_AT_AGENT"
            return is_synced and len(pool["machines"]) == count and phases == ["Running"] * count

        return await self.when(name, is_settled)

    async def saying(self, name, check, words):
        return await self.when(name, lambda pool: words in message(pool, check))

    async def delete(self, *names):
        for name in names:
            await self.api.call(DELETE, cluster=CLUSTER, name=name)

        async def gone():
            left = await self.api.nodes(LIST, cluster=CLUSTER)
            return {each["displayName"] for each in left}.isdisjoint(names)

        await self.cloud.until(gone)

    async def run_pod(self, name, selector):
        """Returns its node."""
        metadata = {"name": name, "namespace": "default", "labels": {"app": name}}
        spec = pod_spec("1500m", nodeSelector=selector)
        await self.plane.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        )

        async def node():
            pod = await self.plane.get_json("pod", name)
            return pod["status"]["phase"] == "Running" and pod["spec"]["nodeName"]

        return await self.cloud.until(node)


def message(pool, check):
    return pool["status"]["checks"].get(check, {}).get("message", "")


def names(pool):
    return [each["metadata"]["name"] for each in pool["machines"]]


@asynccontextmanager
async def live_pools(mongo_url, directory):
    with override_timing(pool_settled_poll=0.3, pool_survey=0.2, pool_first_retry=0.1):
        async with SimulatedFleet(mongo_url, directory) as cloud:
            await cloud.create_cluster(CLUSTER)
            yield Pools(cloud)
