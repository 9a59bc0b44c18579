"""The installed command, a real server and a real cluster."""

import json
import socket
import sys

import pytest

from entities.clusters.kubeconfig import parse_kubeconfig
from tests.support.api import operations as ops
from tests.support.components.control_plane import ControlPlane
from tests.support.components.server import Server

pytestmark = pytest.mark.slow
CLUSTER = """query ($name: String!) {
  infra_getBYOKCluster(name: $name) { displayName status { isReady } }
}"""


@pytest.fixture(scope="module")
async def shared_server(tmp_path_factory):
    async with Server(tmp_path_factory.mktemp("attach")) as running:
        yield running


@pytest.fixture
async def server(shared_server):
    yield shared_server
    await ops.detach_all(shared_server.api)


@pytest.fixture
def kubeconfig(control_plane, tmp_path):
    """It signs in through a plugin, which leaves the file `ran` beside it."""
    admin = control_plane.admin
    status = {"clientCertificateData": admin.certificate_pem, "clientKeyData": admin.key_pem}
    program = f"open({str(tmp_path / 'ran')!r}, 'w'); print({json.dumps({'status': status})!r})"
    (tmp_path / "login.py").write_text(program)
    config = json.loads(parse_kubeconfig(control_plane.kubeconfig, None).to_kubeconfig())
    config["users"][0]["user"] = {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": sys.executable,
            "args": [str(tmp_path / "login.py")],
        }
    }
    (tmp_path / "config").write_text(json.dumps(config))
    return tmp_path / "config"


async def attach(server, kubeconfig, *args, **env):
    result = await server.cli(
        "cluster", "attach", *args, env={"KUBECONFIG": str(kubeconfig), **env}
    )
    assert "Traceback" not in result.stderr
    assert "eyJ" not in result.stdout + result.stderr, "a token was printed"
    return result


async def test_a_cluster_behind_a_plugin_is_attached_and_refreshed(server, kubeconfig):
    first = await attach(server, kubeconfig, "prod", "--display-name", "Production")
    assert first.returncode == 0, first.stderr
    assert "prod is ready" in first.stdout

    again = await attach(server, kubeconfig, "prod", "--read-only")
    assert again.returncode == 0, again.stderr
    assert "Refreshed" in again.stdout
    assert await server.api.one(CLUSTER, name="prod") == {
        "displayName": "Production",
        "status": {"isReady": True},
    }


async def test_mistakes_are_caught_before_the_cluster_is_touched(server, kubeconfig):
    viewer = await server.api.with_role("viewer")
    for args, env, expected in [
        (["Not_A_Name"], {}, "lowercase"),
        (["fine"], {"FLEETGRAPH_TOKEN": viewer.token}, "viewer"),
        (["fine", "--server", "cluster:6443"], {}, "--server"),
    ]:
        result = await attach(server, kubeconfig, *args, **env)
        assert result.returncode == 1
        assert expected in result.stderr
    assert not kubeconfig.with_name("ran").exists()


async def test_a_cluster_that_the_server_cannot_reach_fails_with_its_check(server, kubeconfig):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        result = await attach(server, kubeconfig, "far", "--server", address)
        assert result.returncode == 1
        assert "connection: cannot connect" in result.stderr
        unwatched = await attach(server, kubeconfig, "far", "--server", address, "--no-wait")
        assert unwatched.returncode == 0, unwatched.stderr
    repaired = await attach(server, kubeconfig, "far")
    assert repaired.returncode == 0, repaired.stderr


async def test_a_cluster_that_is_on_record_is_named_and_left_untouched(server, other_control_plane):
    plane = other_control_plane
    await ops.attach(server.api, "first", plane.kubeconfig, ownedBy="somebody-else")

    refused = await attach(server, plane.kubeconfig_path, "second", "--read-only")

    assert refused.returncode == 1
    assert "already on record as first" in refused.stderr
    assert "--allow-duplicate" in refused.stderr
    assert "fleetgraph-read-only" not in await plane.kubectl("get", "serviceaccounts", "-A")
    assert (await server.api.refusal(CLUSTER, name="second"))["code"] == "NOT_FOUND"


async def test_a_second_record_is_made_and_protected_when_asked_for(
    server, kubeconfig, control_plane
):
    await ops.attach(server.api, "first", control_plane.kubeconfig)

    made = await attach(server, kubeconfig, "second", "--allow-duplicate", "--deletion-protection")
    refreshed = await attach(server, kubeconfig, "second")
    kept = await server.api.refusal(ops.DELETE_CLUSTER, name="second")
    lifted = await attach(server, kubeconfig, "second", "--no-deletion-protection")

    assert [each.returncode for each in (made, refreshed, lifted)] == [0, 0, 0]
    assert kept["code"] == "CONFLICT"
    assert await server.api.one(ops.DELETE_CLUSTER, name="second")


@pytest.fixture(scope="module")
async def own_plane(tmp_path_factory):
    async with ControlPlane(tmp_path_factory.mktemp("own-plane")) as plane:
        yield plane


async def test_a_name_moves_to_another_cluster_only_when_confirmed(server, kubeconfig, own_plane):
    assert (await attach(server, kubeconfig, "moving")).returncode == 0
    refused = await attach(server, own_plane.kubeconfig_path, "moving", "--read-only")
    assert refused.returncode == 1
    assert "--confirm-different-cluster" in refused.stderr
    assert "fleetgraph-read-only" not in await own_plane.kubectl(
        "get", "serviceaccounts", "--all-namespaces", "--output=name"
    )
    moved = await attach(server, own_plane.kubeconfig_path, "moving", "--confirm-different-cluster")
    assert moved.returncode == 0, moved.stderr


async def test_attaching_again_after_the_signing_key_was_rotated_makes_a_new_token(
    server, own_plane
):
    assert (await attach(server, own_plane.kubeconfig_path, "rotated")).returncode == 0
    await own_plane.stop_apiserver()
    own_plane.authority.client("new key").write(own_plane.directory, "tokens")
    await own_plane.start_apiserver()

    again = await attach(server, own_plane.kubeconfig_path, "rotated")

    assert again.returncode == 0, again.stderr
    cluster = await server.api.one(ops.GET_CLUSTER, name="rotated")
    assert (cluster["recordVersion"], cluster["status"]["isReady"]) == (2, True)
