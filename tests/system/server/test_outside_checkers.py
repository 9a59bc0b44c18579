"""Other people's tools judge the server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from adapters.toolchain import Program, locate
from tests.support.api.operations import CREATE_DOMAIN, create_cluster, domain_input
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


async def test_relay_compiles_refetchable_connections_and_pages_through_them(node, replicas):
    server, _ = replicas
    ids = {name: (await create_cluster(server.api, name))["id"] for name in "caebd"}
    for name in "vwxyz":
        entry = domain_input(f"{name}.example.com", "a") | {"displayName": name}
        await server.api.call(CREATE_DOMAIN, entry=entry)
    schema = (ROOT / "schema/schema.graphql").read_text()

    seen = node(
        "relay.js", f"{server.url}/graphql", "a", stdin=schema, FLEETGRAPH_TOKEN=server.token
    )

    assert seen["complaints"] == []
    assert ["".join(each).lower() for each in seen["clusters"]] == ["ed", "edcb", "edcba"]
    assert ["".join(each) for each in seen["domains"]] == ["yz", "wxyz", "vwxyz"]
    stored = seen["types"]
    assert (stored[ids["a"]], stored[f"Cluster:{ids['a']}"]) == ("BYOKCluster", "Cluster")
    # The compiler adds `id` wherever it takes that for an object's identity.
    assert "id" not in seen["subscription"].split()
