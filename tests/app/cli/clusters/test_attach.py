"""The installed command, a real server and a real cluster."""

import json
import os
import socket
import sys
from base64 import b64decode

import pytest

from entities.clusters.kubeconfig import parse_kubeconfig
from tests.support.api import operations as ops
from tests.support.api.bindings import bound
from tests.support.components.agents import AgentProcess, paste, setup_commands
from tests.support.components.control_plane import ControlPlane
from tests.support.components.server import Server
from tests.support.pki import Authority

pytestmark = pytest.mark.slow
CLUSTER = """query ($name: String!) {
  infra_getBYOKCluster(name: $name) { displayName metadata { labels } status { isReady } }
}"""


@pytest.fixture(scope="module")
async def shared_server(tmp_path_factory):
    async with Server(tmp_path_factory.mktemp("attach"), authority=Authority()) as running:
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
    labels = "--label", "env=dev", "--label", "example.com/team=shop"
    first = await attach(server, kubeconfig, "prod", "--display-name", "Production", *labels)
    assert first.returncode == 0, first.stderr
    assert "prod is ready" in first.stdout
    assert (await bound(server.api, "prod"))["state"] == "IN_PLACE"
    assert "state: IN_PLACE" in (await server.cli("describe", "cluster", "prod")).stdout

    again = await attach(server, kubeconfig, "prod", "--read-only", "--label", "env=prod")
    assert again.returncode == 0, again.stderr
    assert "Refreshed" in again.stdout
    assert "may not impersonate" in again.stderr
    assert await server.api.one(CLUSTER, name="prod") == {
        "displayName": "Production",
        "metadata": {"labels": {"env": "prod", "example.com/team": "shop"}},
        "status": {"isReady": True},
    }


async def test_mistakes_are_caught_before_the_cluster_is_touched(server, kubeconfig):
    viewer = await server.api.with_role("viewer")
    for args, env, expected in [
        (["Not_A_Name"], {}, "lowercase"),
        (["fine"], {"FLEETGRAPH_TOKEN": viewer.token}, "viewer"),
        (["fine", "--server", "cluster:6443"], {}, "--server"),
        (["fine", "--read-secrets"], {}, "needs --read-only"),
        (["fine", "--label", "env"], {}, "'env' is not KEY=VALUE"),
        (["fine", "--label", "env=a,tier=b"], {}, "a label's value is"),
        (["fine", "--label", "env=a", "--label", "env=b"], {}, "two values"),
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


async def detach(server, plane, *args, **options):
    kubeconfig = "--kubeconfig", plane.kubeconfig_path
    return await server.cli("cluster", "detach", *args, *kubeconfig, **options)


async def what_attaching_left(plane):
    kinds = "serviceaccounts,secrets,configmaps,deployments,clusterroles,clusterrolebindings"
    names = await plane.kubectl("get", kinds, "--namespace=fleetgraph-system", "--output=name")
    return {name for name in names.split() if "/fleetgraph" in name}


async def test_access_is_withdrawn_with_the_last_record_that_uses_it(
    server, own_plane, control_plane
):
    path, other_account = own_plane.kubeconfig_path, await server.api.new_account()
    as_other = {"FLEETGRAPH_TOKEN": other_account.token}
    await attach(server, path, "prod")
    await attach(server, path, "watched", "--read-only", **as_other)
    token = await own_plane.get_json("secret", "fleetgraph-token", "-n", "fleetgraph-system")
    trust = {"certificate-authority-data": token["data"]["ca.crt"]}
    by_hand = ops.kubeconfig_for(own_plane.url, b64decode(token["data"]["token"]).decode(), **trust)
    await ops.attach(other_account, "copy", by_hand)

    elsewhere = await detach(server, control_plane, "prod", "--withdraw-access")
    assert (elsewhere.returncode, "another cluster" in elsewhere.stderr) == (1, True)
    shared = await detach(server, own_plane, "prod", "--withdraw-access")
    assert "Detached prod\nKept the ServiceAccount fleetgraph-system/fleetgraph," in shared.stdout
    assert "secret/fleetgraph-token" in await what_attaching_left(own_plane)

    last = await detach(server, own_plane, "copy", "--withdraw-access", env=as_other)
    assert "Removed the ServiceAccount fleetgraph-system/fleetgraph," in last.stdout, last.stderr
    unasked = await detach(server, own_plane, "watched", env=as_other)
    assert "--withdraw-access" in unasked.stderr
    left = await what_attaching_left(own_plane)
    assert [name for name in left if "/fleetgraph-read-only" in name] == list(left)
    assert len(left) == 4

    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as typing, os.fdopen(terminal) as stdin:
        typing.write(b"\n")
        later = await detach(server, own_plane, "watched", env=as_other, stdin=stdin)
    assert "withdraw the access" in later.stderr
    assert await what_attaching_left(own_plane) == set()


async def test_an_agent_binds_groups_and_is_withdrawn_only_with_its_own_record(
    server, own_plane, tmp_path
):
    before = await what_attaching_left(own_plane)
    await ops.create_cluster(server.api, "shop")
    await paste(own_plane, *(await setup_commands(server.api, "shop"))[:2])
    await ops.attach(server.api, "direct", own_plane.kubeconfig)
    async with AgentProcess(tmp_path / "agent", own_plane):
        assert (await bound(server.api, "shop", "fleetgraph:member"))["state"] == "IN_PLACE"
        direct = await detach(server, own_plane, "direct", "--withdraw-access")
        assert "Removed nothing" in direct.stdout, direct.stderr
        assert (await detach(server, own_plane, "shop", "--keep-access")).returncode == 0
    left = await what_attaching_left(own_plane) - before
    assert [name for name in left if "/fleetgraph-agent" in name] == list(left)

    await ops.create_cluster(server.api, "shop")
    await paste(own_plane, (await setup_commands(server.api, "shop"))[0])
    withdrawn = await detach(server, own_plane, "shop", "--withdraw-access")

    assert "Removed the agent" in withdrawn.stdout, withdrawn.stderr
    assert await what_attaching_left(own_plane) == before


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
