"""Metrics, logs and traces of real server processes."""

import json
import secrets

import pytest

from tests.support.api.in_process import Api
from tests.support.components.monitoring import collecting, scrape
from tests.support.components.server import Server
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow
ME = "{ infra_me { role } }"


@pytest.fixture(scope="module")
def env(tmp_path_factory, mongo_url):
    return {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?"),
        "FLEETGRAPH_KEY_RING": str(tmp_path_factory.mktemp("keys") / "key-ring.json"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": secrets.token_hex(),
        "FLEETGRAPH_METRICS_PORT": str(free_port()),
        "FLEETGRAPH_LOG_FORMAT": "json",
    }


async def test_one_scrape_covers_a_pool_and_a_replaced_process(tmp_path, env):
    port, ids = env["FLEETGRAPH_METRICS_PORT"], []

    async def per_worker(name):
        samples = (await scrape(port)).matching(name)
        return {each.labels["worker"]: each.value for each in samples}

    async def all_are_up():
        return await per_worker("fleetgraph_worker_up") == {"0": 1, "1": 1}

    with collecting() as collector:
        more = {"WORKERS": "2", "LOG_REQUESTS": "true", "OTLP_ENDPOINT": collector.url}
        async with Server(tmp_path, env | {f"FLEETGRAPH_{k}": v for k, v in more.items()}) as pool:
            await eventually(all_are_up)
            pool.members[0].kill()
            await eventually(lambda: "is replaced" in pool.output)
            await eventually(all_are_up)
            for _ in range(4):
                async with pool.new_client() as http:
                    ids.append((await Api(http, pool.token).post(ME)).headers["x-request-id"])

            assert await per_worker("fleetgraph_graphql_requests_total") == {"0": 2, "1": 2}

    lines = [json.loads(each) for each in pool.output.splitlines() if each.startswith("{")]
    traces = {each["request_id"]: each["trace_id"] for each in lines if each["event"] == "request"}
    assert traces == {id_: collector.span_of(id_).trace_id.hex() for id_ in ids}
    assert "the worker process is replaced" in [each["event"] for each in lines]


async def test_a_worker_serves_metrics_too(tmp_path, env):
    async def reconcilers():
        return (await scrape(env["FLEETGRAPH_METRICS_PORT"])).total("reconcilers")

    async with Server(tmp_path, env | {"FLEETGRAPH_ROLE": "worker"}):
        assert await eventually(reconcilers) > 0
