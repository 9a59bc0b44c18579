"""A default cluster's whole life, through nothing but the API and the kubeconfig that it gives."""

import pytest

from adapters.kubernetes import KubeClient, KubeError
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from tests.support.api import kubeconfigs, node_pools
from tests.support.api.managed_clusters import (
    CREATE,
    DELETE,
    GET,
    ORPHANS,
    managed_input,
)
from tests.support.waiting import eventually

STEP_SECONDS = 25 * 60
_TTL_SECONDS = 2 * 3600
_NAME = "live-test"
_PODS = "/api/v1/namespaces/default/pods"
_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "hello"},
    "spec": {
        "nodeSelector": {"fleetgraph.io/pool": "web"},
        "containers": [{"name": "main", "image": "busybox:1.37", "command": ["sleep", "3600"]}],
    },
}


async def run_a_pod_and_leave_nothing(api, provider, region, interval):
    """The account has a provider secret that is named after the provider."""

    def until(probe):
        return eventually(probe, STEP_SECONDS, interval)

    async def is_ready():
        status = (await api.one(GET, name=_NAME))["status"]
        if status["phase"] == "Failed":
            pytest.fail(f"{status['reason']}\n{status['checks']}")
        assert status["isReady"], status
        return True

    async def is_gone():
        cluster = (await api.post(GET, name=_NAME)).json()["data"]["infra_getCluster"]
        assert cluster is None, cluster["status"]["reason"]
        return True

    wanted = managed_input(_NAME, provider, block={"region": region}, ttlSeconds=_TTL_SECONDS)
    created = await api.one(CREATE, c=wanted)
    try:
        assert created["spec"]["distribution"] == "k3s"
        assert created["expiresAt"]
        await until(is_ready)
        await _run_a_pod(api, provider, until)
    finally:
        await api.call(DELETE, name=_NAME, cascade=True)
        await until(is_gone)
    assert await api.one(ORPHANS, secret=provider, region=region) == []


async def _run_a_pod(api, provider, until):
    block = node_pools.on_gcp() if provider == "gcp" else node_pools.on_demand(gpu=False)
    pool = node_pools.pool_input("web", 1, 1, **{provider: block})
    await api.call(node_pools.CREATE, cluster=_NAME, pool=pool)
    access = parse_kubeconfig(await kubeconfigs.direct(api, _NAME), None)

    async def runs():
        try:
            status = (await kube.apply(f"{_PODS}/hello", _POD))["status"]
        except KubeError as error:
            raise AssertionError(str(error)) from None
        pool = await api.one(node_pools.GET, cluster=_NAME, name="web")
        if pool["lastFailure"]:
            pytest.fail(str(pool["lastFailure"]))
        assert pool["status"]["isReady"], pool["status"]
        assert status["phase"] == "Running", status
        return True

    async with KubeClient(access, EgressPolicy(allow_loopback=True)) as kube:
        await until(runs)
