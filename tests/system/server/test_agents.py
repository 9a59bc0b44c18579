"""The agent's program as a process, between two server replicas and a real API server.

The agent calls `door`. `worker` starts first, so it holds the leases and has to go through `door`.
"""

import asyncio
import base64
import json
import secrets
import struct
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import cycle

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from adapters.agent_program import tunnel
from entities.mirror.mirrored import SOURCES
from entities.mirror_rules.rule import MAX_RESOURCES
from tests.support.api import kubeconfigs, mirror_rules
from tests.support.api import operations as ops
from tests.support.api.bindings import aggregate_roles
from tests.support.api.limited_releases import assert_confined
from tests.support.api.releases import CLUSTER, App, check
from tests.support.api.waits import wait
from tests.support.components.agents import (
    DEPLOYMENT,
    IN_NAMESPACE,
    ROTATE,
    UPGRADE,
    AgentProcess,
    paste,
    setup_commands,
    state_when,
    token_of,
)
from tests.support.components.server import Server
from tests.support.pki import Authority
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

NEWER_IMAGE = "lab.test/python:newer"
NAMESPACE = """query ($cluster: String!, $name: String!) {
  infra_getNamespace(clusterName: $cluster, name: $name) { id }
}"""
INSTALLED = """query ($cluster: String!, $name: String!) {
  infra_getInstalledRelease(clusterName: $cluster, name: $name) {
    status { revision releaseStatus }
  }
}"""


@dataclass
class Fleet:
    worker: Server
    door: Server
    agent: AgentProcess
    app: App

    async def when(self, condition):
        return await state_when(self.worker.api, CLUSTER, condition)

    def call(self, token, **options):
        headers = {
            "Authorization": f"Bearer {token}",
            tunnel.VERSION_HEADER: "1",
            tunnel.CLUSTER_HEADER: "a-uid",
        }
        return connect(
            self.door.url.replace("https", "wss") + tunnel.PATH,
            ssl=self.door.tls,
            proxy=None,
            **{"additional_headers": headers, "subprotocols": [tunnel.PROTOCOL]} | options,
        )

    async def refusal(self, token, **options):
        with pytest.raises(InvalidStatus) as refused:
            await self.call(token, **options)
        return refused.value.response.status_code, refused.value.response.body.decode()


@pytest.fixture(scope="module")
def plane(other_control_plane):
    return other_control_plane


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, mongo_url, plane, chart_repo):
    directory, authority = tmp_path_factory.mktemp("fleet"), Authority()
    shared = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?"),
        "FLEETGRAPH_KEY_RING": str(directory / "key-ring.json"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": secrets.token_hex(),
    }
    door = Server(directory / "door", shared, authority=authority)
    newer = shared | {"FLEETGRAPH_PUBLIC_URL": door.url, "FLEETGRAPH_AGENT_IMAGE": NEWER_IMAGE}
    async with Server(directory / "worker", newer, authority=authority) as worker:
        await ops.create_cluster(worker.api, CLUSTER)
        app = App(worker.api, plane, chart_repo)
        await app.create()
        await app.when(lambda each: "no agent" in check(each, "connection").get("message", ""))
        await state_when(worker.api, CLUSTER, lambda each: check(each, "connection"))
        async with door:
            await paste(plane, *(await setup_commands(door.api, CLUSTER))[:2])
            async with AgentProcess(directory / "agent", plane) as agent:
                yield Fleet(worker, door, agent, app)
    assert "Traceback" not in worker.output + door.output + agent.log


def has_no_agent(cluster):
    return check(cluster, "connection").get("reason") == "NO_AGENT"


def mirrors_every_kind(cluster):
    checks = [check(cluster, source.check) for _, source in SOURCES]
    return all(each.get("status") and not each["reason"] for each in checks)


async def mirrors_a_change(fleet, plane):
    name = f"seen-{secrets.token_hex(4)}"
    await plane.kubectl("create", "namespace", name)
    await eventually(lambda: fleet.worker.api.one(NAMESPACE, cluster=CLUSTER, name=name))


async def test_a_cluster_is_mirrored_by_a_replica_that_its_agent_did_not_reach(fleet, plane):
    cluster = await fleet.when(ops.is_synced)

    assert cluster["agent"]["connected"]
    assert not cluster["stale"]
    await fleet.when(mirrors_every_kind)
    assert cluster["clusterUID"] == (await plane.get_json("ns", "kube-system"))["metadata"]["uid"]
    await mirrors_a_change(fleet, plane)
    assert "an agent connected" in fleet.door.output
    assert "an agent connected" not in fleet.worker.output


async def test_as_many_resources_as_rules_may_name_are_mirrored_through_it(fleet, plane):
    api, kind = fleet.worker.api, await mirror_rules.CustomKind(plane).install()
    served = (await plane.kubectl("api-resources", "--verbs=watch", "--output=name")).split()
    others = [each for each in served if each not in ("secrets", kind.name)][: MAX_RESOURCES - 1]
    assert len(others) == MAX_RESOURCES - 1
    await mirror_rules.create_rule(api, "r", kind.name, *others)
    assert (await wait(api, "MirrorRule", "r"))["outcome"] == "REACHED"

    await plane.apply(kind.object("a"))
    await mirror_rules.until_listed(api, kind.name, "a")
    await mirrors_a_change(fleet, plane)
    await api.call(mirror_rules.DELETE, name="r")
    await kind.remove()


async def test_a_release_that_was_made_before_the_agent_came_is_deployed_unasked(fleet):
    await fleet.app.when(ops.is_synced)

    assert await fleet.app.helm_history() == [(1, "deployed")]


async def test_helm_goes_through_the_agent_with_more_than_a_window_of_data(fleet):
    await fleet.when(ops.is_synced)
    noise = base64.b64encode(secrets.token_bytes(tunnel.WINDOW * 3 // 4 + 50_000)).decode()

    await fleet.app.upgrade(values={"greeting": noise})

    assert (await fleet.app.data())["greeting"] == noise
    assert await fleet.app.helm_history() == [(1, "superseded"), (2, "deployed")]


@pytest.mark.full
async def test_the_mirror_and_helm_have_room_while_users_fill_their_share(fleet, plane):
    await fleet.when(ops.is_synced)
    # One caller may not fill it alone.
    admins = [await fleet.door.api.with_role("admin", name) for name in ("ann", "bob")]
    configs = [json.loads((await kubeconfigs.issue(each, CLUSTER))["text"]) for each in admins]
    server = configs[0]["clusters"][0]["cluster"]["server"]
    url = f"{server}/api/v1/podtemplates?watch=1&resourceVersion=0"
    logins = cycle({"Authorization": f"Bearer {it['users'][0]['user']['token']}"} for it in configs)
    unlimited = httpx.Limits(max_connections=None)

    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(
            httpx.AsyncClient(verify=fleet.door.tls, trust_env=False, timeout=60, limits=unlimited)
        )
        watches = [
            await stack.enter_async_context(http.stream("GET", url, headers=next(logins)))
            for _ in range(tunnel.MAX_USER_STREAMS + 1)
        ]
        assert [each.status_code for each in watches] == [200] * tunnel.MAX_USER_STREAMS + [429]

        revision = (await fleet.app.upgrade(values={"greeting": "crowded"}))["status"]["revision"]

        async def is_mirrored():
            found = await fleet.worker.api.one(INSTALLED, cluster=CLUSTER, name=fleet.app.name)
            return found["status"] == {"revision": revision, "releaseStatus": "deployed"}

        await eventually(is_mirrored)
        await fleet.when(mirrors_every_kind)


async def test_a_namespace_holders_release_keeps_to_their_rights(fleet, plane, chart_repo):
    await fleet.when(ops.is_synced)
    await aggregate_roles(plane)

    await assert_confined(App(fleet.worker.api, plane, chart_repo, "limited"))


async def test_each_request_uses_the_service_account_token_of_that_moment(fleet, plane):
    await fleet.when(ops.is_synced)
    fleet.agent.project("a-token-that-has-expired")
    await fleet.app.update(values={"greeting": "again"})
    await fleet.app.when(lambda each: check(each, "connection").get("reason") == "AUTHENTICATION")

    await fleet.agent.refresh_mounts()

    await fleet.app.when(ops.is_synced)
    assert fleet.agent.log.count("connected to") == 1


@pytest.mark.full
async def test_an_upgrade_changes_the_deployment_and_ends_when_its_agent_connects(
    fleet, plane, tmp_path
):
    old = (await fleet.when(ops.is_synced))["agent"]
    assert old["version"] != old["availableVersion"]

    assert await fleet.door.api.one(UPGRADE, name=CLUSTER) is True

    waiting = await fleet.when(
        lambda each: old["availableVersion"] in check(each, "agentUpgrade").get("message", "")
    )
    assert (waiting["syncStatus"]["state"], waiting["stale"]) == ("IN_QUEUE", False)
    pod = (await plane.get_json(DEPLOYMENT, IN_NAMESPACE))["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == NEWER_IMAGE
    async with AgentProcess(tmp_path / "new", plane):
        upgraded = await fleet.when(ops.is_synced)
    assert upgraded["agent"]["version"] == old["availableVersion"]
    assert check(upgraded, "agentUpgrade")["status"]
    await fleet.when(
        lambda each: ops.is_synced(each) and each["agent"]["version"] == old["version"]
    )


async def test_a_rotation_on_one_replica_cuts_the_tunnel_on_the_other(fleet, plane):
    await fleet.when(ops.is_synced)

    await fleet.worker.api.call(ROTATE, name=CLUSTER)

    cut_off = await fleet.when(has_no_agent)
    assert (cut_off["stale"], cut_off["agent"]["connected"]) == (True, False)
    await eventually(lambda: "401 Unauthorized. The token is no cluster's" in fleet.agent.log)
    await paste(plane, (await setup_commands(fleet.door.api, CLUSTER))[0])
    await fleet.agent.refresh_mounts()
    await fleet.when(ops.is_synced)
    assert await token_of(fleet.door.api, CLUSTER) not in fleet.agent.log + fleet.door.output


async def test_an_agent_in_another_cluster_is_refused_and_named(fleet):
    await fleet.when(ops.is_synced)
    token = await token_of(fleet.door.api, CLUSTER)

    status, text = await fleet.refusal(token)
    assert (status, "confirmDifferentCluster" in text) == (409, True)
    await fleet.agent.kill()
    await fleet.when(lambda each: check(each, "connection")["reason"] == "DIFFERENT_CLUSTER")

    await fleet.agent.start()
    await fleet.when(ops.is_synced)


async def test_an_old_agent_mirrors_and_its_cluster_asks_for_the_upgrade(fleet, plane):
    def says_so(cluster):
        return "needs its upgrade" in check(cluster, "connection").get("message", "")

    await fleet.agent.kill()
    await fleet.agent.start(as_old=True)

    assert (await fleet.when(says_so))["agent"]["needsUpgrade"]
    await mirrors_a_change(fleet, plane)

    await fleet.agent.kill()
    await fleet.agent.start()
    upgraded = await fleet.when(lambda each: ops.is_synced(each) and not says_so(each))
    assert not upgraded["agent"]["needsUpgrade"]


async def test_an_agent_does_not_call_a_server_that_it_cannot_verify(fleet, plane, tmp_path):
    agent = AgentProcess(tmp_path / "doubting", plane)
    await agent.start(certificateAuthority=Authority("another").pem)
    try:
        await eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in agent.log)
    finally:
        await agent.kill()
    assert "connected to" not in agent.log


async def test_a_call_without_a_clusters_token_or_the_protocol_is_told_why(fleet):
    api = fleet.door.api
    direct = await ops.create_cluster(
        api, "direct", kubeconfig=ops.kubeconfig_for("https://127.0.0.1:1")
    )
    token = await token_of(api, "direct")

    for wrong in ("none", api.token, f"fga_{direct['id']}_guess", f"{token}x"):
        assert (await fleet.refusal(wrong))[0] == 401
    assert "useAgent" in (await fleet.refusal(token))[1]
    assert tunnel.PROTOCOL in (await fleet.refusal(token, subprotocols=["older"]))[1]
    assert "Upgrade header" in (await api.http.get(tunnel.PATH)).text


async def test_a_malformed_frame_ends_only_its_own_tunnel(fleet):
    await ops.create_cluster(fleet.door.api, "garbled")
    token = await token_of(fleet.door.api, "garbled")
    opening = struct.pack("!BI", tunnel.Frame.OPEN, 1)

    for frame in (b"", "text", b"\xff" * 9, opening, bytes(tunnel.MAX_FRAME + 1)):
        async with fleet.call(token) as socket:
            await socket.send(frame)
            await socket.wait_closed()
            assert socket.close_reason.startswith("the other end")

    assert (await fleet.when(ops.is_synced))["agent"]["connected"]


async def test_detaching_on_one_replica_cuts_the_tunnel_on_the_other(fleet):
    await ops.create_cluster(fleet.worker.api, "leaving")
    token = await token_of(fleet.worker.api, "leaving")

    async with fleet.call(token) as socket:
        await fleet.worker.api.call(ops.DELETE_CLUSTER, name="leaving")
        await socket.wait_closed()

    assert "no longer uses it" in socket.close_reason
    assert (await fleet.refusal(token))[0] == 401


async def test_local_commands_need_no_ca_and_others_name_it(fleet, plane, tmp_path):
    attach = ("cluster", "attach", "Not_A_Name", "--kubeconfig", plane.kubeconfig_path)
    remote = {
        "FLEETGRAPH_DATA_DIR": str(tmp_path),
        "FLEETGRAPH_URL": fleet.door.url,
        "FLEETGRAPH_TOKEN": fleet.door.token,
    }

    local, trusting, doubting = await asyncio.gather(
        fleet.door.cli(*attach),
        fleet.door.cli(*attach, env=remote | {"FLEETGRAPH_CA_FILE": str(fleet.door.ca_file)}),
        fleet.door.cli(*attach, env=remote),
    )

    # Only the server can have suggested this name.
    assert "try not-a-name" in local.stderr
    assert "try not-a-name" in trusting.stderr
    assert "FLEETGRAPH_CA_FILE" in doubting.stderr
