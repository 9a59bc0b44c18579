"""Clusters come back by themselves once the server's clock, which was ahead, is corrected."""

from datetime import timedelta

import pytest

from entities.base import now
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from services.built_clusters.pki import pki_of
from tests.support.api.hosted_clusters import CREATE, Kubectl, hosted_input, hosted_when, is_ready
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.managed_clusters import RETRY
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.timing import override_timing
from tests.support.waiting import eventually
from tests.support.wrong_clock import NINE_HOURS, clock_off_by, is_valid

pytestmark = pytest.mark.slow

NAMESPACES = """query ($cluster: String!) {
  infra_listNamespaces(clusterName: $cluster, pagination: {}) {
    edges { node { metadata { name } } }
  }
}"""


@pytest.fixture(autouse=True)
def quick(timing):
    timing(wall_clock_poll=0.5, cluster_settled_poll=0.3)


async def is_mirrored(api, namespace):
    async def probe():
        found = await api.nodes(NAMESPACES, cluster="prod")
        return namespace in [each["metadata"]["name"] for each in found]

    await eventually(probe, 120)


async def has_future_access(load):
    async def probe():
        issued_at = (await load()).access_issued_at
        return issued_at and issued_at > now()

    await eventually(probe, 120)


@pytest.fixture
async def hosting(mongo_url, tmp_path):
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN, max_process_clusters=1) as backend,
        client_of(backend) as http,
    ):
        yield Api(http, OPERATOR_TOKEN), backend


async def test_a_hosted_cluster_that_was_made_and_then_started_too_early(hosting, tmp_path):
    api, backend = hosting

    async def load():
        (document,) = await backend.store.across_accounts(HOSTED_CLUSTERS, {}, ["accountName"])
        return await backend.store.records(HOSTED_CLUSTERS, document["accountName"]).get({})

    async with reconciling(backend):
        with clock_off_by(NINE_HOURS):
            await api.call(CREATE, c=hosted_input("prod"))
            await has_future_access(load)
        first = await hosted_when(api, "prod", is_ready, timeout=120)
        kubectl = await Kubectl.of(api, "prod", tmp_path)
        await kubectl("create", "namespace", "before")

        # Far enough for the components' certificates to be renewed too.
        with clock_off_by(timedelta(days=300)):
            await api.call(RETRY, name="prod")
            await has_future_access(load)

        await eventually(lambda: kubectl("apply", "--filename", namespace(tmp_path, "after")), 120)
        await is_mirrored(api, "after")
        assert (await hosted_when(api, "prod", is_ready))["clusterUID"] == first["clusterUID"]
        assert await kubectl("get", "namespace", "before", "-o=name") == "namespace/before\n"


def namespace(directory, name):
    path = directory / f"{name}.yaml"
    path.write_text(f"{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}")
    return str(path)


async def test_a_managed_cluster_that_was_made_and_then_started_too_early(mongo_url, tmp_path):
    async with SimulatedFleet(mongo_url, tmp_path) as cloud:
        cloud.joins = lambda _: False
        with clock_off_by(NINE_HOURS), override_timing(machine_join=0):
            early = await cloud.create_cluster("prod", wait=False)
            await hosted_when(cloud.api, "prod", lambda it: it["status"]["phase"] == "Failed")
        cloud.joins = lambda _: True
        await cloud.api.call(RETRY, name="prod")
        await hosted_when(cloud.api, "prod", is_ready, timeout=120)
        before, after = (
            pki_of(cloud.backend.keys, each).server_ca
            for each in (early, await cloud.cluster("prod"))
        )
        assert (is_valid(before.certificate), is_valid(after.certificate)) == (False, True)
        assert before.key == after.key

        with clock_off_by(NINE_HOURS):
            await cloud.api.call(RETRY, name="prod")
            await has_future_access(lambda: cloud.cluster("prod"))
        await cloud.planes["prod"].kubectl("create", "namespace", "after")
        await is_mirrored(cloud.api, "after")
