"""Starting, stopping and killing the server."""

import signal
import socket
import subprocess

import psutil
import pytest

from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.components.server import Server, has_ended
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow

ME = "{ infra_me { accountName isOperator } }"
OPERATOR = {"accountName": "default", "isOperator": True}


@pytest.fixture(scope="module")
async def server(tmp_path_factory):
    """Each test leaves it running, with a working token in its data directory."""
    async with Server(tmp_path_factory.mktemp("server")) as running:
        running.first_output, running.first_token = running.output, running.token
        yield running


def mongod_of(server):
    children = psutil.Process(server.process.pid).children(recursive=True)
    (found,) = [each for each in children if each.name() == "mongod"]
    return found


async def test_the_first_start_logs_no_token_and_a_restart_keeps_everything(server):
    assert f"{server.url}/graphql" in server.first_output
    assert server.first_token not in server.first_output
    assert server.first_output.count("#code=") == 1
    assert "`fleetgraph token link`" in server.first_output
    assert await server.api.one(ME) == OPERATOR
    for path in ("/healthz", "/readyz"):
        assert (await server.api.http.get(path)).status_code == 200
    assert server.data_dir.stat().st_mode & 0o777 == 0o700
    for name in ("operator-token", "key-ring.json"):
        assert (server.data_dir / name).stat().st_mode & 0o777 == 0o600
    created = await ops.create_cluster(server.api, "c")

    mongod = mongod_of(server)
    assert await server.stop(signal.SIGINT) == 0
    assert has_ended(mongod)
    await server.start()

    assert server.token not in server.output
    assert (await server.api.one(ops.GET_CLUSTER, name="c"))["id"] == created["id"]


async def test_nothing_is_lost_when_the_database_or_the_server_is_killed(server, control_plane):
    await ops.attach(server.api, "before", control_plane.kubeconfig)

    mongod_of(server).kill()
    await eventually(lambda: server.api.one(ME))
    await ops.attach(server.api, "between", control_plane.kubeconfig)

    mongod = mongod_of(server)
    await server.stop(signal.SIGKILL)
    await server.start()

    assert has_ended(mongod)
    last_seen = (await server.api.one(ops.GET_CLUSTER, name="between"))["lastOnlineAt"]
    for name in ("before", "between"):
        await ops.cluster_when(server.api, name, lambda c: c["lastOnlineAt"] > last_seen)
    await ops.detach_all(server.api)


async def test_without_its_database_the_server_is_alive_but_not_ready(server):
    mongod = mongod_of(server)
    mongod.suspend()
    try:
        assert (await server.api.http.get("/readyz")).status_code == 503
        assert (await server.api.http.get("/healthz")).status_code == 200
    finally:
        mongod.resume()
    assert (await server.api.http.get("/readyz")).status_code == 200


async def test_a_second_server_on_the_directory_is_refused(server):
    second = await server.cli("serve", "--port", 0)
    assert second.returncode == 1
    assert "Another fleetgraph is using the data directory" in second.stderr
    assert await server.api.one(ME) == OPERATOR


async def test_a_lost_token_is_replaced_whether_or_not_the_server_runs(server):
    (server.data_dir / "operator-token").unlink()
    assert "`fleetgraph token create`" in (await server.cli("token", "link")).stderr
    while_up = await server.cli("token", "create")
    assert while_up.stdout.strip() == server.token
    assert await server.api.one(ME) == OPERATOR

    await server.stop()
    while_down = await server.cli("token", "create", "--name", "ci", "--role", "viewer")
    await server.start()

    viewer = Api(server.api.http, while_down.stdout.strip())
    assert await viewer.one("{ infra_me { role isOperator } }") == {
        "role": "viewer",
        "isOperator": False,
    }
    assert server.token == while_up.stdout.strip()


async def test_an_external_replica_set_with_a_chosen_token_and_the_other_driver(
    tmp_path, mongo_url
):
    env = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/external?"),
        "FLEETGRAPH_MONGO_DRIVER": "pymongo",
        "FLEETGRAPH_BOOTSTRAP_TOKEN": "a-token-that-the-operator-chose",
    }
    async with Server(tmp_path, env) as server:
        await ops.create_cluster(server.api, "c")
        await ops.cluster_when(server.api, "c", lambda c: c["status"]["checks"])
        assert server.token not in server.output
        assert not (server.data_dir / "mongo").exists()
        assert not (server.data_dir / "operator-token").exists()


async def test_a_standalone_mongodb_gets_a_clear_message(tmp_path, mongod_path):
    port = free_port()
    command = [mongod_path, "--dbpath", tmp_path, "--port", str(port), "--nounixsocket"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as standalone:
        try:
            await eventually(lambda: psutil.Process(standalone.pid).net_connections())
            env = {"FLEETGRAPH_MONGO_URL": f"mongodb://127.0.0.1:{port}"}
            result = await Server(tmp_path / "server", env).cli("serve", "--port", 0)
        finally:
            standalone.kill()
    assert result.returncode == 1
    assert "standalone MongoDB" in result.stderr
    assert "rs.initiate()" in result.stderr


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"FLEETGRAPH_PORT": "70000"}, "FLEETGRAPH_PORT"),
        ({"FLEETGRAPH_EGRESS_ALLOW": "10.0.0.0/33"}, "FLEETGRAPH_EGRESS_ALLOW"),
        ({"FLEETGRAPH_AWS_BROKER_ARN": "arn"}, "Set all or none"),
        ({"FLEETGRAPH_MONGO_URL": "mongodb://me:marker@secret@127.0.0.1:1"}, "URL-encoded"),
        ({"FLEETGRAPH_MONGO_URL": "mongodb://me:marker@127.0.0.1:1"}, "Cannot reach"),
        ({"FLEETGRAPH_DATA_DIR": "schema.py"}, "as the data directory"),
    ],
)
async def test_a_bad_setting_is_named_without_a_traceback(tmp_path, env, message):
    result = await Server(tmp_path).cli("serve", env={"FLEETGRAPH_PORT": "0"} | env)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert "marker" not in result.stderr


async def test_a_taken_port_is_reported_before_a_token_is_made(tmp_path):
    server = Server(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)):
        result = await server.cli("serve", "--port", server.port)
    assert result.returncode == 1
    assert "--port" in result.stderr
    async with server:
        assert await server.api.one(ME) == OPERATOR
