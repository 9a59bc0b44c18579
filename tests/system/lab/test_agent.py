"""A cluster that the server has no route to, attached by pasting the setup commands on its node."""

import signal

import pytest

from tests.support.api import operations as ops
from tests.support.api.kubeconfigs import issue
from tests.support.api.releases import CLUSTER, App, check
from tests.support.components.agents import (
    DEPLOYMENT,
    IN_NAMESPACE,
    UPGRADE,
    setup_commands,
    state_when,
)
from tests.support.components.server import Server
from tests.support.lab.python_image import python_image
from tests.support.pki import Authority
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.full]

PODS = """query ($cluster: String!) {
  infra_listPods(clusterName: $cluster, pagination: {}) { edges { node { metadata { name } } } }
}"""


@pytest.fixture
async def images(node_lab, lab_cluster):
    both = [await python_image(tag) for tag in ("1", "2")]
    await node_lab.load(lab_cluster.machine, *both)
    return [each.name for each in both]


@pytest.fixture
async def server(tmp_path, node_lab, lab_cluster, images):
    host, env = await node_lab.network.gateway(), {"FLEETGRAPH_AGENT_IMAGE": images[0]}
    async with (
        Server(tmp_path / "server", env, authority=Authority(), host=host) as running,
        node_lab.network.admitting(running.port),
    ):
        try:
            yield running
        finally:
            await lab_cluster.kubectl("delete", DEPLOYMENT, IN_NAMESPACE, "--ignore-not-found")


async def test_a_cluster_behind_nat_from_pasting_to_upgrading(
    server, lab_cluster, images, chart_repo
):
    api = server.api

    async def when(condition):
        return await state_when(api, CLUSTER, condition, 240)

    async def reconnected_since(earlier):
        since = earlier["agent"]["connectedAt"]
        return await when(lambda it: ops.is_synced(it) and it["agent"]["connectedAt"] != since)

    async def mirrors_the_agents_only_pod():
        pods = (await lab_cluster.get_json("pods", IN_NAMESPACE))["items"]
        assert len(pods) == 1
        names = [each["metadata"]["name"] for each in await api.nodes(PODS, cluster=CLUSTER)]
        return [each for each in names if "fleetgraph-agent" in each] == [
            pods[0]["metadata"]["name"]
        ]

    async def restart_with(image, how):
        await server.stop(how)
        server.env["FLEETGRAPH_AGENT_IMAGE"] = image
        await server.start()

    await ops.create_cluster(api, CLUSTER)
    for command in await setup_commands(api, CLUSTER):
        admin = {"KUBECONFIG": "/etc/kubernetes/admin.conf"}
        await lab_cluster.machine.run("bash", stdin=command, env=admin)
    attached = await when(ops.is_synced)
    await eventually(mirrors_the_agents_only_pod)

    app = App(api, lab_cluster, chart_repo)
    pod = {"image": lab_cluster.image, "script": "touch /tmp/ready && sleep 600"}
    await app.install(values={"pod": pod}, wait=True)
    # The kubeconfig has the server's public address, which exists only inside the lab.
    await lab_cluster.machine.write("/tmp/kubeconfig", (await issue(api, CLUSTER))["text"], 0o600)
    inside = ("exec", "-i", f"--namespace={app.namespace}", "deployment/web", "--", "cat")
    kubectl = ("kubectl", "--kubeconfig=/tmp/kubeconfig")
    assert await lab_cluster.machine.run(*kubectl, *inside, stdin="ping") == "ping"

    await lab_cluster.kubectl("delete", "pods", "--all", IN_NAMESPACE)
    restarted = await reconnected_since(attached)
    await eventually(mirrors_the_agents_only_pod)

    # Nothing listens on port 1 of the node, so the pull fails.
    await restart_with("127.0.0.1:1/python:missing", signal.SIGKILL)
    await reconnected_since(restarted)
    await api.call(UPGRADE, name=CLUSTER)
    failed = await when(lambda it: check(it, "agentUpgrade").get("reason") == "NOT_READY")
    assert "Pull" in failed["syncStatus"]["error"]
    assert (failed["agent"]["version"], failed["stale"]) == (attached["agent"]["version"], False)

    await restart_with(images[1], signal.SIGTERM)
    upgraded = await when(ops.is_synced)
    assert upgraded["agent"]["version"] == upgraded["agent"]["availableVersion"]
    assert upgraded["agent"]["version"] != attached["agent"]["version"]
    await eventually(mirrors_the_agents_only_pod, 120)
    (running,) = (await lab_cluster.get_json("pods", IN_NAMESPACE))["items"]
    assert running["spec"]["containers"][0]["image"] == images[1]

    await app.delete()
    await app.gone()
