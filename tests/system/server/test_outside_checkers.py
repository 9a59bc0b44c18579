"""Other people's tools judge the server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from adapters.toolchain import Program, locate
from tests.support.components.server import Server

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
NODE = Program(
    executable="node",
    package="nodejs",
    version="22",
    version_arguments=("--version",),
    suitable=r"v(2\d|[3-9]\d)\.",
)


@pytest.fixture(scope="module")
async def node(tmp_path_factory):
    """Runs a script of `tests/checkers`, and returns the JSON that it prints."""
    folder = shutil.copytree(ROOT / "tests/checkers", tmp_path_factory.mktemp("node") / "checkers")
    path = {"PATH": f"{(await locate(NODE)).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(*command, stdin=None, **env):
        options = {"cwd": folder, "env": os.environ | path | env, "input": stdin, "text": True}
        return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout

    run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    return lambda *arguments, **options: json.loads(run("node", *arguments, **options))


@pytest.fixture(scope="module")
async def replicas(mongo_url, tmp_path_factory):
    directory = tmp_path_factory.mktemp("replicas")
    shared = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/replicas?"),
        "FLEETGRAPH_KEY_RING": str(directory / "keys"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": "the-token-of-both-replicas",
    }
    async with Server(directory / "one", shared) as one, Server(directory / "two", shared) as other:
        yield one, other


async def test_the_graphql_over_http_audit_passes_and_the_subgraph_composes(node, replicas):
    server, _ = replicas
    results = node("audit.js", f"{server.url}/graphql", FLEETGRAPH_TOKEN=server.token)
    assert {each["name"].split()[0] for each in results} == {"MUST", "SHOULD", "MAY"}
    assert [each for each in results if each["status"] != "ok"] == []

    sdl = (await server.api.one("{ _service { sdl } }"))["sdl"]
    composed = node("compose.js", stdin=sdl)
    assert composed["errors"] == []
    assert [{"cost", "status"} <= set(each) for each in composed["fields"].values()] == [True] * 4


async def test_a_stock_client_sees_the_changes_made_on_another_replica(node, replicas):
    one, other = replicas
    urls = f"{one.url}/graphql", f"{other.url}/graphql"
    seen = node("subscribe.js", *urls, "1", FLEETGRAPH_TOKEN=one.token)

    assert seen["arrived"] == [
        {"type": "RESYNC", "name": None, "record": None},
        {"type": "CREATED", "name": "prod", "record": {"displayName": "0"}},
        {"type": "UPDATED", "name": "prod", "record": {"displayName": "1"}},
        {"type": "DELETED", "name": "prod", "record": None},
    ]
    assert seen["code"] == 4403
