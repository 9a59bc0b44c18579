"""What a dry run announces, against what the reconcilers then build in the simulated clouds."""

from collections import Counter

import pytest

from tests.support.api import manifests as m
from tests.support.api.managed_clusters import BLOCKS
from tests.support.api.manifests import apply
from tests.support.api.node_pools import on_demand, on_gcp

BUILT = """{ infra_getCluster(name: "shop") {
  status { isReady reason } cloudResources { provider region type }
} }"""
NOT_ANNOUNCED = {
    "security-group",
    "firewall-rule",
    "network-interface",
    "instance-group",
    "parameter",
}


def pool(name, count, provider, zone="", **spec):
    block = on_demand(zone=zone, gpu=False) if provider == "aws" else on_gcp(zone=zone)
    spec |= {"cloudProvider": provider, provider: block, "minCount": count, "maxCount": 5}
    return m.manifest("NodePool", name, clusterName="shop", spec=spec)


def kind_of(resource):
    return resource["provider"], resource["region"], resource["type"]


async def build_as_announced(cloud, announced, *records):
    plan = await cloud.until(lambda: apply(cloud.api, *records, dryRun=True))
    assert plan["violations"] == []
    for record in plan["records"]:
        for each in record["cloudResources"]:
            announced[kind_of(each)] += each["count"]
    await apply(cloud.api, *records)

    async def has_settled():
        cluster = await cloud.api.one(BUILT)
        found = (each for each in cluster["cloudResources"] if each["type"] not in NOT_ANNOUNCED)
        built = Counter(map(kind_of, found))
        assert built == announced, f"also built: {built - announced}; not: {announced - built}"
        assert cluster["status"]["isReady"], cluster["status"]["reason"]
        return all(each.phase == "Running" for each in await cloud.machines("shop"))

    await cloud.until(has_settled)


@pytest.mark.parametrize(
    ("provider", "mode"),
    [
        pytest.param("gcp", "dev", marks=pytest.mark.slow),
        pytest.param("gcp", "HA", marks=pytest.mark.full),
        pytest.param("aws", "dev", marks=pytest.mark.full),
        pytest.param("aws", "HA", marks=pytest.mark.full),
    ],
)
async def test_a_cluster_and_its_pools_are_built_as_announced(simulated_fleet, provider, mode):
    spec = {"cloudProvider": provider, provider: BLOCKS[provider], "availabilityMode": mode}
    last_zone = {"aws": "eu-west-1c", "gcp": "europe-west1-c"}[provider]
    announced = Counter()
    await build_as_announced(
        simulated_fleet,
        announced,
        m.manifest("Cluster", "shop", spec=spec),
        pool("one", 1, provider, last_zone),
        pool("two", 0, provider, last_zone),
    )
    grown = pool("one", 2, provider, last_zone), pool("two", 1, provider, last_zone)
    await build_as_announced(simulated_fleet, announced, *grown)


@pytest.mark.full
@pytest.mark.parametrize(("home", "away"), [("gcp", "aws"), ("aws", "gcp")])
async def test_pools_in_another_cloud_are_built_as_announced(simulated_fleet, home, away):
    def elsewhere(name, count, zone=""):
        return pool(name, count, away, zone, secretName=away, region=BLOCKS[away]["region"])

    cluster = m.manifest("Cluster", "shop", spec={"cloudProvider": home, home: BLOCKS[home]})
    last_zone = {"aws": "eu-west-1c", "gcp": "europe-west1-c"}[away]
    announced = Counter()
    await build_as_announced(simulated_fleet, announced, cluster, elsewhere("one", 0))
    await build_as_announced(simulated_fleet, announced, elsewhere("one", 1), elsewhere("two", 1))
    await build_as_announced(simulated_fleet, announced, elsewhere("three", 1, last_zone))


@pytest.mark.full
async def test_a_pool_in_another_region_is_built_as_announced(simulated_fleet):
    far = pool("far", 1, "gcp", region="us-central1")
    await build_as_announced(simulated_fleet, Counter(), m.managed(), far)
