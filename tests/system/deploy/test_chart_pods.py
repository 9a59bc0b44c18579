"""The real server, with the arguments, variables and files that the chart gives each pod."""

import secrets

import pytest

from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.components.deployment import POD_IP, PodProcess, pod_of, render
from tests.support.components.server import COMMAND
from tests.support.lab.processes import run
from tests.support.pki import Authority
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.full

TOKEN = "an-operator-token-from-a-secret"


@pytest.fixture
async def new_pod(tmp_path, mongo_url):
    url = mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?")
    serving = Authority("public").server(POD_IP)
    stored = {
        "fleetgraph": {"mongo-url": url, "bootstrap-token": TOKEN},
        "fleetgraph-keys": {"key-ring.json": await run(COMMAND, "keys", "create", "-")},
        "serving": {"tls.crt": serving.certificate_pem, "tls.key": serving.key_pem},
    }

    async def make(deployment, **values):
        # These pods share one address, so each has ports of its own.
        ports = {name: free_port() for name in ("http", "peer", "metrics")}
        objects = await render(tmp_path, host=POD_IP, ports=ports, **values)
        return PodProcess(tmp_path / deployment, pod_of(objects["Deployment", deployment]), stored)

    return make


async def assert_healthy(pod):
    assert await pod.passes("livenessProbe")
    await eventually(lambda: pod.passes("readinessProbe"))
    async with pod.client("metrics") as scraper:
        assert "# TYPE fleetgraph_" in (await scraper.get("/metrics")).text
    assert TOKEN not in pod.output


def is_reconciled(cluster):
    return cluster["status"]["checks"]


async def test_a_worker_reconciles_what_the_api_stores(new_pod):
    url = "https://fleet.example.com"
    front = await new_pod("fleetgraph", publicUrl=url)
    worker = await new_pod("fleetgraph-worker", publicUrl=url)
    async with front.running(), front.client("http") as http:
        await assert_healthy(front)
        async with front.client("peer", "https") as stranger:
            assert (await stranger.get("/api")).status_code == 401
        api = Api(http, TOKEN)
        await ops.create_cluster(api, "c")
        assert (await front.exec("token", "link")).startswith(f"{url}/#code=")
        assert not is_reconciled(await api.one(ops.GET_CLUSTER, name="c"))
        async with worker.running():
            await assert_healthy(worker)
            await ops.cluster_when(api, "c", is_reconciled)
            assert (await front.exec("doctor")).count("(process ") == 2


async def test_one_pod_does_both_over_tls(new_pod):
    pod = await new_pod("fleetgraph", api={"tlsSecret": "serving"}, worker={"enabled": False})
    async with pod.running(), pod.client("http", "https") as http:
        await assert_healthy(pod)
        await ops.create_cluster(Api(http, TOKEN), "c")
        await ops.cluster_when(Api(http, TOKEN), "c", is_reconciled)
