"""Releases on a real server process that is killed, and one that has many to install."""

import asyncio
import json
import signal

import pytest

from tests.support.api.operations import attach, detach_all, is_synced
from tests.support.api.releases import CLUSTER, GET, NEVER_READY, App
from tests.support.components.server import Server
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
async def shared_server(tmp_path_factory):
    async with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
async def server(shared_server, control_plane):
    await attach(shared_server.api, CLUSTER, control_plane.kubeconfig)
    yield shared_server
    await detach_all(shared_server.api)


async def test_killing_the_server_during_an_upgrade_ends_in_a_deployed_release(
    server, control_plane, chart_repo
):
    app, idle = (App(server.api, control_plane, chart_repo, name) for name in ("web", "idle"))
    await asyncio.gather(app.install(), idle.install())
    await app.update(values=NEVER_READY, wait=True, timeoutSeconds=3600)
    await app.kubectl("wait", "--for=create", "deployment/web", "--timeout=120s")

    await server.stop(signal.SIGKILL)
    assert (await app.helm_history())[-1] == (2, "pending-upgrade")
    # The chart leaves the replicas to others, so this is how the Deployment gets ready.
    await app.kubectl("scale", "deployment/web", "--replicas=0")
    await server.start()

    await app.when(is_synced)
    assert (await app.helm_history())[1:] == [(2, "failed"), (3, "deployed")]
    await idle.upgrade(display_name="Idle")
    assert await idle.helm_history() == [(1, "deployed")]


async def test_an_install_that_a_restart_interrupts_still_runs_the_charts_hooks(
    server, control_plane, chart_repo
):
    app = App(server.api, control_plane, chart_repo)
    hook = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "seeded", "annotations": {"helm.sh/hook": "post-install"}},
        "data": {"by": "hook"},
    }
    app.publish("2.0.0", {"hook.yaml": json.dumps(hook, indent=1)})
    await app.create(values=NEVER_READY, wait=True, timeoutSeconds=3600)
    await app.kubectl("wait", "--for=create", "deployment/web", "--timeout=120s")

    await server.stop()
    await app.kubectl("scale", "deployment/web", "--replicas=0")
    await server.start()

    await app.when(is_synced)
    assert await app.data("seeded") == {"by": "hook"}
    assert await app.helm_history() == [(1, "failed"), (2, "deployed")]


async def test_reads_are_answered_while_twenty_releases_are_at_work(
    server, control_plane, chart_repo
):
    apps = [App(server.api, control_plane, chart_repo, f"web-{number}") for number in range(20)]
    label = "--selector=app.kubernetes.io/managed-by=Helm"
    for app in apps:
        await app.create(values=NEVER_READY, wait=True, timeoutSeconds=3600)

    reads = []

    async def all_are_waiting():
        # Judged below: `eventually` would pass over a read that fails here.
        reads.extend([(await server.api.post(GET, **app.key)).json() for app in apps])
        found = (await control_plane.get_json("deployments", "--all-namespaces", label))["items"]
        return {app.namespace for app in apps} <= {each["metadata"]["namespace"] for each in found}

    await eventually(all_are_waiting, 300, 2)
    assert await all_are_waiting()
    assert not [each for each in reads if "errors" in each]
    states = {each["data"]["infra_getHelmRelease"]["syncStatus"]["state"] for each in reads}
    assert states == {"IN_QUEUE"}
    for app in apps:
        await app.kubectl("scale", f"deployment/{app.name}", "--replicas=0")
    for app in apps:
        assert (await app.when(is_synced))["status"]["revision"] == 1
