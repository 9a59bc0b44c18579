"""Which failures end a wait, as the real reconcilers record them."""

import asyncio

import pytest

from tests.support.api import managed_clusters, plugins, releases
from tests.support.api.operations import attach
from tests.support.api.sample_records import NOWHERE
from tests.support.api.waits import wait
from tests.support.pods import client_for, finish_pod, pods_in
from tests.support.timing import override_timing
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def ending(result):
    failed = result["failedCheck"]
    return result["outcome"], failed and (failed["name"], failed["reason"])


async def test_a_release_fails_when_it_is_given_up_and_not_while_it_is_retried(
    live_api, control_plane, chart_repo
):
    await attach(live_api, releases.CLUSTER, control_plane.kubeconfig)
    app = releases.App(live_api, control_plane, chart_repo)

    def for_release(api=live_api, **options):
        return wait(api, "HelmRelease", app.name, cluster=releases.CLUSTER, **options)

    await app.create(chartRepoURL=NOWHERE)
    await app.when(releases.has_failed)
    assert ending(await for_release(seconds=0)) == ("TIMED_OUT", None)

    values = {"refuse": True, "password": "marker-secret"}
    await app.update(chartRepoURL=chart_repo.url, values=values)
    failed = await for_release()
    assert ending(failed) == ("FAILED", ("deploy", "HELM"))
    assert "refused" in failed["failedCheck"]["message"]
    for_viewer = await for_release(await live_api.with_role("viewer"))
    assert ending(for_viewer) == ending(failed)
    assert "refused" not in repr(for_viewer)

    await app.update(values={"refuse": False})
    assert ending(await for_release()) == ("REACHED", None)
    await app.delete()
    assert ending(await for_release(until="DELETED")) == ("REACHED", None)


async def test_a_plugin_fails_with_its_job_coming_and_going(live_api, control_plane):
    api, namespace = live_api, f"wait-{live_api.account}"
    await attach(api, "one", control_plane.kubeconfig, labels={"env": "prod"})

    async def finish(code):
        async def pending():
            pods = await pods_in(kube, namespace)
            return [each for each in pods if each["status"]["phase"] == "Pending"]

        await finish_pod(kube, (await eventually(pending))[0], code)

    async def after_job(code, **options):
        result, _ = await asyncio.gather(
            wait(api, "ClusterPlugin", "addon", **options), finish(code)
        )
        return ending(result)

    async with client_for(control_plane.kubeconfig) as kube:
        await api.call(plugins.CREATE, p=plugins.plugin_input(namespace, uninstall=plugins.pod()))
        assert await after_job(1) == ("FAILED", ("jobs", "INSTALL_FAILED"))
        await api.call(plugins.RETRY)
        assert await after_job(0) == ("REACHED", None)
        await api.call(plugins.DELETE)
        assert await after_job(1, until="DELETED") == ("FAILED", ("jobs", "UNINSTALL_FAILED"))


async def test_a_cluster_fails_with_what_waits_for_it_and_a_pool_after_its_attempts(
    simulated_fleet, monkeypatch, timing
):
    api = simulated_fleet.api
    timing(pool_first_retry=0.01, pool_settled_poll=0.2, pool_survey=0.2)
    simulated_fleet.joins = lambda _: False
    with override_timing(machine_join=0):
        await api.call(managed_clusters.CREATE, c=managed_clusters.managed_input())
        await managed_clusters.add_pool(api, "shop", "web", count=1)
        cluster, pool = await asyncio.gather(
            wait(api, "Cluster", "shop"), wait(api, "NodePool", "web", cluster="shop")
        )
    assert (cluster["outcome"], cluster["failedCheck"]["name"]) == ("FAILED", "controlPlane")
    assert ending(pool) == ending(cluster)

    simulated_fleet.joins = lambda machine: machine.is_control_plane
    await api.call(managed_clusters.RETRY, name="shop")
    assert ending(await wait(api, "Cluster", "shop")) == ("REACHED", None)

    timing(machine_join=0)
    pool = await wait(api, "NodePool", "web", cluster="shop")
    assert ending(pool) == ("FAILED", ("machines", "JOIN"))
    assert "no more are launched" in pool["message"]
