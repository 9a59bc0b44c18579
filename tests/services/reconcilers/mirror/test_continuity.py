"""A mirror lists again only when it must, and what is not current is never called fresh."""

import asyncio
import secrets
from contextlib import asynccontextmanager

import pytest

from adapters.kubernetes import KubeClient, client
from services.reconcilers.mirror.list_and_watch import ListAndWatch
from services.reconcilers.mirror.objects import MirroredObjects
from tests.support.api import hosted_clusters as hosted
from tests.support.api import operations as ops
from tests.support.api.events import timeline
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.components.api_proxy import ApiProxy, status
from tests.support.seeding import volume
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

VOLUMES, IDENTITY = "/api/v1/persistentvolumes", "/api/v1/namespaces/kube-system"
EDIT = """mutation ($name: String, $labels: Map, $annotations: Map, $kubeconfig: String) {
  infra_updateBYOKCluster(
    clusterName: "c", displayName: $name, labels: $labels, annotations: $annotations,
    kubeconfig: $kubeconfig
  ) { recordVersion }
}"""
VIEW = """{
  infra_getBYOKCluster(name: "c") { stale status { isReady } }
  infra_listPVs(pq: {}) { staleClusters edges { node { displayName stale } } }
  infra_listPods { staleClusters }
}"""


@pytest.fixture
async def proxy(other_control_plane, live_api):
    async with ApiProxy(other_control_plane) as running:
        yield running
        await ops.detach_all(live_api)


@pytest.fixture
def add_volume(other_control_plane):
    async def add():
        name = f"v-{secrets.token_hex(4)}"
        await other_control_plane.apply(volume(name, "none"))
        return name

    return add


@pytest.fixture
def impatient(timing):
    timing(mirror_heartbeat=0.6, mirror_tolerated_lag=0.2)


async def volumes(api):
    edges = (await api.call(VIEW))["infra_listPVs"]["edges"]
    return {edge["node"]["displayName"]: edge["node"]["stale"] for edge in edges}


async def until_fresh(api, name):
    async def probe():
        return (await volumes(api)).get(name) is False

    await eventually(probe)


async def until_volumes_are_stale(api):
    """The other kinds stay fresh, and the cluster ready."""

    async def probe():
        view = await api.call(VIEW)
        assert view["infra_listPVs"]["staleClusters"] == ["c"]
        assert {edge["node"]["stale"] for edge in view["infra_listPVs"]["edges"]} == {True}
        assert view["infra_listPods"]["staleClusters"] == []
        assert view["infra_getBYOKCluster"] == {"stale": True, "status": {"isReady": True}}
        return True

    await eventually(probe, timeout=30)


@asynccontextmanager
async def holding(proxy, is_held):
    released = asyncio.Event()

    async def hold(request):
        if is_held(request):
            await released.wait()

    proxy.intercept = hold
    try:
        yield
    finally:
        released.set()


def is_volume_list(request):
    return request.path == VOLUMES and "watch" not in request.query


def is_volume_watch(request):
    return request.path == VOLUMES and "watch" in request.query


def answering_once(is_meant, answer):
    answers = [answer]
    return lambda request: answers.pop() if answers and is_meant(request) else None


async def test_only_new_credentials_restart_a_mirror(live_api, proxy, add_volume):
    await ops.attach(live_api, "c", proxy.kubeconfig)

    for edit in ({"name": "New"}, {"labels": {"a": "b"}}, {"annotations": {"c": "d"}}):
        await live_api.call(EDIT, **edit)
        cluster = await ops.cluster_when(live_api, "c", ops.is_synced)
    await until_fresh(live_api, await add_volume())

    assert (len(proxy.lists(VOLUMES)), len(proxy.watches(VOLUMES))) == (1, 1)
    assert (cluster["displayName"], cluster["status"]["lastReadyGeneration"]) == ("New", 4)

    await live_api.call(EDIT, kubeconfig=proxy.kubeconfig_with("another"))
    await ops.cluster_when(live_api, "c", ops.is_synced)
    assert len(proxy.watches(VOLUMES)) == 2


async def test_an_edit_does_not_interrupt_a_list(live_api, proxy):
    def has_mirrored_pods(cluster):
        pods = cluster["status"]["checks"].get("pods", {})
        return pods.get("status") and pods["generation"] == cluster["recordVersion"]

    async with holding(proxy, is_volume_list):
        await ops.create_cluster(live_api, "c", kubeconfig=proxy.kubeconfig)
        await ops.cluster_when(live_api, "c", has_mirrored_pods)
        await live_api.call(EDIT, name="New")
        await ops.cluster_when(live_api, "c", has_mirrored_pods)

    await ops.cluster_when(live_api, "c", ops.is_synced)
    assert len(proxy.lists(VOLUMES)) == 1


async def test_a_built_cluster_keeps_its_mirror_through_an_update(mongo_url, tmp_path, monkeypatch):
    listed, list_pages = [], KubeClient.list_pages

    def counting(kube, path, *more, **options):
        listed.append(path)
        return list_pages(kube, path, *more, **options)

    monkeypatch.setattr(KubeClient, "list_pages", counting)
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN, max_process_clusters=1) as backend,
        client_of(backend) as http,
        reconciling(backend),
    ):
        api = Api(http, OPERATOR_TOKEN)
        await api.call(hosted.CREATE, c=hosted.hosted_input())
        try:
            await hosted.hosted_when(api, "ci", ops.is_synced)
            before = listed.count(VOLUMES)
            await api.call(hosted.UPDATE, c=hosted.hosted_input(displayName="New", ttlSeconds=3600))
            await hosted.hosted_when(api, "ci", ops.is_synced)
            assert listed.count(VOLUMES) == before > 0
        finally:
            await hosted.forget_all(api)


async def test_objects_are_stale_while_they_are_listed_again(live_api, proxy, add_volume):
    await add_volume()
    await ops.attach(live_api, "c", proxy.kubeconfig)
    expire, released = answering_once(is_volume_watch, status(410)), asyncio.Event()

    async def expire_and_hold(request):
        if is_volume_list(request):
            await released.wait()
        return expire(request)

    proxy.intercept = expire_and_hold
    proxy.end_watch(VOLUMES)
    missed = await add_volume()
    await until_volumes_are_stale(live_api)
    assert missed not in await volumes(live_api)

    released.set()
    await until_fresh(live_api, missed)


async def test_objects_are_stale_after_a_restart_until_they_are_listed(
    mongo_url, tmp_path, proxy, add_volume
):
    await add_volume()
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as backend,
        client_of(backend) as http,
    ):
        api = Api(http, OPERATOR_TOKEN)
        async with reconciling(backend):
            await ops.attach(api, "c", proxy.kubeconfig)
        missed, told = await add_volume(), await timeline(api)

        async with reconciling(backend):
            async with holding(proxy, is_volume_list):
                await until_volumes_are_stale(api)
            await until_fresh(api, missed)
        assert await timeline(api) == told


async def test_objects_are_stale_while_their_watch_cannot_be_renewed(
    live_api, proxy, add_volume, impatient
):
    await add_volume()
    await ops.attach(live_api, "c", proxy.kubeconfig)

    async with holding(proxy, is_volume_watch):
        proxy.end_watch(VOLUMES)
        missed = await add_volume()
        await until_volumes_are_stale(live_api)

    await until_fresh(live_api, missed)


async def test_a_broken_watch_is_stale_until_it_resumes_from_its_version(
    live_api, proxy, add_volume, other_control_plane, impatient
):
    await ops.attach(live_api, "c", proxy.kubeconfig)
    seen = await add_volume()
    await until_fresh(live_api, seen)
    version = (await other_control_plane.get_json("pv", seen))["metadata"]["resourceVersion"]

    proxy.intercept = lambda request: status(429) if is_volume_watch(request) else None
    proxy.cut_watch(VOLUMES)
    missed = await add_volume()
    await eventually(lambda: len(proxy.watches(VOLUMES)) > 1)
    await until_volumes_are_stale(live_api)
    proxy.intercept = None

    await until_fresh(live_api, missed)
    assert len(proxy.lists(VOLUMES)) == 1
    assert int(proxy.watches(VOLUMES)[-1]["resourceVersion"]) >= int(version)


async def test_objects_are_stale_while_changes_wait_to_be_stored(
    live_api, proxy, add_volume, monkeypatch, impatient
):
    await add_volume()
    await ops.attach(live_api, "c", proxy.kubeconfig)
    take_changes, released = MirroredObjects.take_changes, asyncio.Event()

    async def slowly(sink, changes):
        if sink.source.path == VOLUMES:
            await released.wait()
        await take_changes(sink, changes)

    monkeypatch.setattr(MirroredObjects, "take_changes", slowly)
    waiting = await add_volume()
    await until_volumes_are_stale(live_api)

    released.set()
    await until_fresh(live_api, waiting)


@pytest.mark.parametrize(("code", "times"), [(429, 2), (500, 1)])
async def test_a_refused_heartbeat_keeps_the_watches(live_api, proxy, impatient, code, times):
    await ops.attach(live_api, "c", proxy.kubeconfig)
    answers = [status(code) for _ in range(times)]
    proxy.intercept = lambda r: answers.pop() if answers and r.path == IDENTITY else None

    await eventually(lambda: not answers)
    for _ in range(2):
        last = (await live_api.one(ops.GET_CLUSTER, name="c"))["lastOnlineAt"]
        await ops.cluster_when(live_api, "c", lambda c, last=last: c["lastOnlineAt"] > last)

    assert (len(proxy.lists(VOLUMES)), len(proxy.watches(VOLUMES))) == (1, 1)


async def test_a_throttled_watch_waits_as_long_as_it_is_asked_to(live_api, proxy, monkeypatch):
    pauses, sleep = [], asyncio.sleep

    async def shortened(seconds, *more):
        pauses.append(seconds)
        await sleep(0 if seconds == 123 else seconds, *more)

    monkeypatch.setattr(asyncio, "sleep", shortened)
    proxy.intercept = answering_once(is_volume_watch, status(429, Retry_After="123"))
    await ops.attach(live_api, "c", proxy.kubeconfig)
    await eventually(lambda: len(proxy.watches(VOLUMES)) == 2)

    assert 123 in pauses
    assert len(proxy.lists(VOLUMES)) == 1


async def test_an_expired_continue_token_falls_back_to_an_unpaged_list(
    live_api, proxy, add_volume, other_control_plane, monkeypatch
):
    await other_control_plane.apply(volume("0-first", "none"))
    kept = [await add_volume() for _ in range(2)]
    monkeypatch.setattr(client, "PAGE_SIZE", 1)

    async def expire(request):
        if is_volume_list(request) and "continue" in request.query:
            # It was on the first page, and the watch will never report its deletion.
            patch = '--patch={"metadata": {"finalizers": null}}'
            await other_control_plane.kubectl("patch", "pv/0-first", patch, check=False)
            await other_control_plane.kubectl("delete", "pv/0-first", "--wait=false", check=False)
            return status(410)
        return None

    proxy.intercept = expire
    await ops.create_cluster(live_api, "c", kubeconfig=proxy.kubeconfig)
    await ops.cluster_when(live_api, "c", ops.is_synced, timeout=30)

    mirrored = await volumes(live_api)
    assert (mirrored.keys() >= set(kept), "0-first" in mirrored) == (True, False)
    assert [sorted(each) for each in proxy.lists(VOLUMES)] == [["limit"], ["continue", "limit"], []]


async def test_a_quiet_watch_is_ended_by_the_server_and_checks_the_cluster_only_for_news(
    live_api, proxy, other_control_plane, monkeypatch, timing
):
    """Events never get a bookmark."""
    monkeypatch.setattr("services.reconcilers.mirror.list_and_watch._SHARE_OF_SILENCE", 0.02)
    timing(mirror_heartbeat=3600)
    events, checks, real = "/api/v1/events", [], ListAndWatch._verify_with_retries

    async def noted(watch, backoff):
        checks.append(watch._source.path)
        await real(watch, backoff)

    monkeypatch.setattr(ListAndWatch, "_verify_with_retries", noted)
    await ops.attach(live_api, "c", proxy.kubeconfig)

    await eventually(lambda: len(proxy.watches(events)) > checks.count(events) + 2)
    assert {each["timeoutSeconds"] for each in proxy.watches(events)} == {"1"}
    assert len(proxy.lists(events)) == 1

    checks.clear()
    name = f"w-{secrets.token_hex(4)}"
    metadata = {"name": name, "namespace": "default"}
    about = {"involvedObject": {"kind": "Pod", **metadata}, "type": "Warning", "reason": "Test"}
    await other_control_plane.apply(
        {"apiVersion": "v1", "kind": "Event", "metadata": metadata, **about}
    )
    await eventually(lambda: events in checks)
    await other_control_plane.kubectl("delete", "event", name, "--namespace=default")
