"""`fleetgraph serve --role`, and what a serving process has loaded."""

import re
import secrets

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.reconciling.leases import LEASES
from app.server import launch
from app.settings.settings import Settings
from entities.errors import StartupError
from tests.support.api import operations as ops
from tests.support.components.server import Server

HELD = {"holder": {"$exists": True}}
ON_FIRST_USE = {
    "boto3",
    "botocore",
    "google.auth",
    "google.cloud",
    "google.protobuf",
    "grpc",
    "httpx",
    "rattler",
    "requests",
    "rich.console",
    "segno",
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory, mongo_url):
    return {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?"),
        "FLEETGRAPH_KEY_RING": str(tmp_path_factory.mktemp("keys") / "key-ring.json"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": secrets.token_hex(),
        "PYTHONPROFILEIMPORTTIME": "1",
    }


def loaded_by(server):
    return set(re.findall(r"^import time:.*\| +([\w.]+)$", server.output, re.MULTILINE))


@pytest.mark.slow
async def test_an_api_records_a_worker_reconciles_and_neither_loads_an_sdk(tmp_path, shared):
    async with (
        Server(tmp_path / "api", shared | {"FLEETGRAPH_ROLE": "api"}) as api,
        open_database(shared["FLEETGRAPH_MONGO_URL"], "pymongo") as database,
    ):
        await ops.create_cluster(api.api, "c")
        async with Server(tmp_path / "worker", shared | {"FLEETGRAPH_ROLE": "worker"}) as worker:
            await ops.cluster_when(api.api, "c", lambda each: each["status"]["checks"])
            for path, status in {
                "/healthz": 200,
                "/readyz": 200,
                "/graphql": 404,
                "/": 404,
            }.items():
                assert (await worker.api.http.get(path)).status_code == status
            assert await database[LEASES].count_documents(HELD)
        # The API, which still runs, has taken none, and the worker has handed its own back.
        assert await database[LEASES].find(HELD).to_list() == []

    assert "strawberry" in loaded_by(api) - loaded_by(worker)
    assert not ON_FIRST_USE & (loaded_by(api) | loaded_by(worker))
    assert "Dashboard" not in worker.output
    assert not (worker.data_dir / "server-url").exists()


@pytest.mark.parametrize(
    ("flags", "demo", "complaint"),
    [
        ({"role": "api"}, False, "needs FLEETGRAPH_MONGO_URL"),
        ({"role": "worker", "mongo_url": "mongodb://127.0.0.1:1"}, True, "--demo needs the role"),
        ({"role": "both"}, False, "FLEETGRAPH_ROLE: .*'api', 'worker' or 'all'"),
        ({"workers": 0}, False, "FLEETGRAPH_WORKERS"),
        ({"workers": 2, "peer_port": 65535}, False, "FLEETGRAPH_PEER_PORT is the first of 2"),
    ],
)
async def test_what_could_not_work_is_refused(tmp_path, flags, demo, complaint):
    with pytest.raises(StartupError, match=complaint):
        await launch.serve(Settings.load(data_dir=tmp_path, port=0, **flags), demo=demo)
