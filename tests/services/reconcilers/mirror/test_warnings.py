"""Warnings, Ingresses and StorageClasses, mirrored from a real API server."""

import asyncio
import json
import secrets
from datetime import timedelta

import pytest

from adapters.kubernetes.local_enrolment import connected
from adapters.kubernetes.local_kubeconfig import load_local_access
from entities.base import now
from entities.mirror import warnings
from services.reconcilers.mirror.objects import MirroredObjects
from tests.support.api import operations as ops
from tests.support.seeding import claim, dump, ingress, manifest, storage_class, volume, warning
from tests.support.waiting import calls_to, eventually

pytestmark = pytest.mark.slow

WARNINGS = """query ($search: SearchWarningEvents) {
  infra_listWarningEvents(search: $search, pq: {orderBy: "updateTime"}) {
    cappedClusters staleClusters edges { node { displayName count message } } } }"""


@pytest.fixture
async def kube(control_plane):
    async with connected(load_local_access(control_plane.kubeconfig_path, None)[1]) as client:
        yield client


@pytest.fixture
async def name(kube):
    """A namespace of this test's own. Its events go with the test."""
    name = f"t{secrets.token_hex(4)}"
    await kube.create("/api/v1/namespaces", manifest("Namespace", name, {}))
    yield name
    await kube.delete(f"/api/v1/namespaces/{name}/events")


def at(**offset):
    return f"{now() + timedelta(**offset):%Y-%m-%dT%H:%M:%SZ}"


async def report(kube, namespace, name, **fields):
    event = warning(name, claim("data", namespace), **{"lastTimestamp": at()} | fields)
    await kube.apply(f"/api/v1/namespaces/{namespace}/events/{name}", event)


async def listed_when(api, namespace, condition):
    async def probe():
        page = await api.one(
            WARNINGS, search={"namespace": {"matchType": "exact", "exact": namespace}}
        )
        page["nodes"] = {each["node"]["displayName"]: each["node"] for each in page["edges"]}
        assert condition(page), page
        return page

    return await eventually(probe)


async def test_warnings_of_both_apis_are_mirrored_once_and_masked(
    live_api, live_backend, control_plane, kube, name
):
    await report(kube, name, "normal", type="Normal")
    await report(kube, name, "expired", lastTimestamp=at(minutes=-61))
    await report(kube, name, "leaky", message="mount failed: password=planted-marker")
    await ops.attach(live_api, "c", control_plane.kubeconfig)
    modern = {
        "metadata": {"name": "modern"},
        "eventTime": at(minutes=-90).replace("Z", ".000000Z"),
        "series": {"count": 7, "lastObservedTime": at().replace("Z", ".000000Z")},
        "regarding": {"kind": "Pod", "name": "web", "namespace": name},
        "type": "Warning",
        "reason": "FailedScheduling",
        "action": "Scheduling",
        "note": "Full.",
        "reportingController": "example.com/scheduler",
        "reportingInstance": "one",
    }
    await kube.create(f"/apis/events.k8s.io/v1/namespaces/{name}/events", modern)

    page = await listed_when(live_api, name, lambda page: "modern" in page["nodes"])
    assert page["nodes"] == {
        "leaky": {"displayName": "leaky", "count": 1, "message": "********"},
        "modern": {"displayName": "modern", "count": 7, "message": "Full."},
    }
    assert (page["cappedClusters"], page["staleClusters"]) == ([], [])
    assert "planted-marker" not in json.dumps(await dump(live_backend), default=str)

    await kube.delete(f"/api/v1/namespaces/{name}/events/leaky")
    await listed_when(live_api, name, lambda page: list(page["nodes"]) == ["modern"])


async def test_the_cap_keeps_the_newest_and_says_so(
    live_api, control_plane, kube, name, monkeypatch
):
    # They lie in the future, so that no other test's warnings are newer.
    monkeypatch.setattr(warnings, "MAX_WARNINGS", 3)
    monkeypatch.setattr(warnings, "now", lambda: now() + timedelta(minutes=30))
    for minutes in (14, 11, 15, 12, 13):
        await report(kube, name, f"m{minutes}", lastTimestamp=at(minutes=minutes))
    cluster = await ops.attach(live_api, "c", control_plane.kubeconfig)

    page = await listed_when(live_api, name, lambda page: not page["staleClusters"])
    assert (list(page["nodes"]), page["cappedClusters"]) == (["m13", "m14", "m15"], ["c"])
    assert cluster["status"]["checks"]["warnings"]["reason"] == "CAPPED"

    await report(kube, name, "m10", lastTimestamp=at(minutes=10))
    await report(kube, name, "m11", lastTimestamp=at(minutes=16))
    await listed_when(live_api, name, lambda page: list(page["nodes"]) == ["m14", "m15", "m11"])


async def test_a_storm_is_stored_in_few_writes(
    live_api, control_plane, kube, name, monkeypatch, timing
):
    await ops.attach(live_api, "c", control_plane.kubeconfig)
    timing(mirror_warning_pause=0.5)
    writes = calls_to(monkeypatch, MirroredObjects, "_replace")
    began = asyncio.get_running_loop().time()
    for count in range(1, 101):
        await report(kube, name, "again", count=count)

    await listed_when(
        live_api, name, lambda page: page["nodes"].get("again", {}).get("count") == 100
    )
    made = sum(objects.source.check == "warnings" for objects, *_ in writes)
    assert made <= 1 + (asyncio.get_running_loop().time() - began) / 0.5


async def test_an_ingress_and_a_class_are_linked_as_kubectl_has_them(live_api, control_plane, name):
    fields = {"parameters": {"type": "gp3", "password": "planted"}}
    made = storage_class(name, volumeBindingMode="WaitForFirstConsumer", **fields)
    services = [
        manifest("Service", each, {"ports": [{"port": 80}]}, name) for each in ("web", "db")
    ]
    route = ingress("shop", name, host=f"{name}.example.com")
    await control_plane.apply(made, volume(name, name), claim(name, name, name), route, *services)
    await ops.attach(live_api, "c", control_plane.kubeconfig)

    found = await live_api.call(
        """query ($name: String!) {
          class: infra_getStorageClass(clusterName: "c", name: $name) {
            provisioner reclaimPolicy volumeBindingMode parameters isDefault
            volumes { totalCount } claims { edges { node { storageClass { displayName } } } } }
          route: infra_getIngress(clusterName: "c", name: "shop", namespace: $name) {
            spec { hosts } services { edges { node { displayName ingresses { totalCount } } } } }
          db: infra_getService(clusterName: "c", name: "db", namespace: $name) {
            ingresses { totalCount } } }""",
        name=name,
    )

    live, stored = await control_plane.get_json("storageclass", name), found["class"]
    for field in ("provisioner", "reclaimPolicy", "volumeBindingMode"):
        assert stored[field] == live[field]
    assert (stored["parameters"]["type"], stored["parameters"]["password"]) == ("gp3", "********")
    assert (stored["isDefault"], stored["volumes"]) == (False, {"totalCount": 1})
    assert stored["claims"]["edges"] == [{"node": {"storageClass": {"displayName": name}}}]
    assert found["route"] == {
        "spec": {"hosts": [f"{name}.example.com"]},
        "services": {"edges": [{"node": {"displayName": "web", "ingresses": {"totalCount": 1}}}]},
    }
    assert found["db"] == {"ingresses": {"totalCount": 0}}
    await control_plane.kubectl("delete", "ingress", "shop", "-n", name)
