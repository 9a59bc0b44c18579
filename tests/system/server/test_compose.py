"""The Compose file, and a real mongod that is started as it says. No container engine is used."""

import json
import re
import shlex
import shutil
import stat
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from pymongo import AsyncMongoClient

from adapters.mongo.connection.client import open_database
from adapters.toolchain import Program, locate
from tests.support.components.own_mongod import SMALL, is_primary
from tests.support.lab.lifetime import require_node_lab
from tests.support.lab.network import Network
from tests.support.lab.processes import CommandFailed, Daemon, run

pytestmark = pytest.mark.slow

COMPOSE = Program(executable="docker-compose", package="docker-compose", version="5.5.1")
IMAGE_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
BRISK = {"directConnection": True, "serverSelectionTimeoutMS": 1000}
STORED_MEMBER = "mongo:27017"
"""What the volumes of 0.1.0 hold."""


@pytest.fixture(scope="module")
async def services():
    file = Path(__file__).parents[3] / "docker-compose.yml"
    config = await run(await locate(COMPOSE), f"--file={file}", "config", "--format=json")
    return json.loads(config)["services"]


@pytest.fixture
def volumes():
    """Its path is short enough for a socket."""
    require_node_lab()
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    for name in ("database", "socket"):
        (folder / name).mkdir()
    yield folder
    shutil.rmtree(folder)


@asynccontextmanager
async def container(network, volumes, hosts, environment, command):
    """Its own network and /etc/hosts, in which `mongo` is otherwise the container's address."""
    lines = [*hosts, f"{await network.gateway()} mongo", "127.0.0.1 localhost"]
    (volumes / "hosts").write_text("\n".join(lines) + "\n")
    variables = [f"{name}={value}" for name, value in environment.items()]
    start = shlex.join(map(str, ["env", *variables, *command, f"--dbpath={volumes}/database"]))
    script = f"mount --bind {volumes}/hosts /etc/hosts && exec {start} {shlex.join(SMALL)}"
    inside = (*network.command_prefix, "unshare", "--mount", "sh", "-c", script)
    daemon = Daemon(volumes / "mongod.log", *inside)
    try:
        yield daemon
    finally:
        await daemon.kill()


def on_this_machine(text, service, volumes, encode=str):
    for each in service["volumes"]:
        text = text.replace(encode(f"{each['target']}/"), encode(f"{volumes}/{each['source']}/"))
    return text


async def fill_as_released(network, volumes, mongod):
    command = [mongod, "--replSet", "rs0", "--bind_ip_all", "--nounixsocket"]
    port = await network.forward(await network.gateway(), 27017)
    async with (
        container(network, volumes, [], {}, command) as daemon,
        AsyncMongoClient("127.0.0.1", port, w="majority", **BRISK) as client,
    ):
        await daemon.wait_until(lambda: is_primary(client, STORED_MEMBER))
        await client.fleetgraph.notes.insert_one({"_id": "earlier"})


def test_only_the_api_is_published_and_only_on_loopback(services):
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert {name: [port["host_ip"] for port in ports] for name, ports in published.items()} == {
        "fleetgraph": ["127.0.0.1"]
    }


def test_mongodb_starts_on_new_kernels(services):
    environment = IMAGE_ENVIRONMENT | services["mongo"].get("environment", {})
    assert environment["GLIBC_TUNABLES"] == "glibc.pthread.rseq=1"


@pytest.mark.parametrize("earlier", [[], ["earlier"]], ids=["new volume", "volume of 0.1.0"])
async def test_only_the_server_reaches_mongodb(services, volumes, mongod_path, earlier):
    mongo, server = services["mongo"], services["fleetgraph"]
    hosts = [" ".join(each.split("=")[::-1]) for each in mongo.get("extra_hosts", ())]
    arguments = [on_this_machine(each, mongo, volumes) for each in mongo["command"][1:]]
    environment = IMAGE_ENVIRONMENT | mongo.get("environment", {})
    (member,) = re.findall(r'host: "(.*?)"', mongo["healthcheck"]["test"][-1])
    url = server["environment"]["FLEETGRAPH_MONGO_URL"]
    url = on_this_machine(url, server, volumes, lambda path: quote(path, safe=""))

    async with Network() as network:
        if earlier:
            await fill_as_released(network, volumes, mongod_path)
        # The health check runs inside the container, and calls loopback.
        port = await network.forward("127.0.0.1", 27017)
        async with (
            container(network, volumes, hosts, environment, [mongod_path, *arguments]) as daemon,
            AsyncMongoClient("127.0.0.1", port, **BRISK) as check,
        ):
            await daemon.wait_until(lambda: is_primary(check, member))

            with pytest.raises(CommandFailed, match="refused"):
                await network.run("bash", "-c", f"</dev/tcp/{await network.gateway()}/27017")
            (socket,) = (volumes / "socket").iterdir()
            assert stat.S_IMODE(socket.stat().st_mode) == 0o770
            async with open_database(url, "motor") as database:
                await database.notes.insert_one({"_id": "new"})
                assert sorted(await database.notes.distinct("_id")) == [*earlier, "new"]
