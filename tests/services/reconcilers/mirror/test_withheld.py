"""A cluster that withholds a kind which it can be ready without."""

import pytest

from adapters.kubernetes.local_enrolment import Level, Route, enrol
from adapters.kubernetes.local_kubeconfig import load_local_access
from entities.clusters.cluster import CLUSTERS
from entities.mirror.mirrored import SOURCES
from entities.mirror.storage_classes import STORAGE_CLASSES
from services.reconcilers.clusters import attached
from services.reconcilers.mirror import connection, findings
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
from tests.support.waiting import calls_to, eventually

pytestmark = pytest.mark.slow

REQUIRED = [(kind, source) for kind, source in SOURCES if kind.is_required]
OPTIONAL = {source.check: source for kind, source in SOURCES if not kind.is_required}
STALE = """{ infra_listPods { staleClusters } infra_listStorageClasses { staleClusters }
  infra_listWarningEvents(clusterName: "c") { staleClusters } }"""


def rules_for(sources):
    return [
        {"apiGroups": [each.group], "resources": [each.resource], "verbs": ["get", "list", "watch"]}
        for each in sources
    ]


def reasons(cluster):
    return {name: it["reason"] for name, it in cluster["status"]["checks"].items() if it["reason"]}


async def test_an_upgrade_leaves_an_old_read_only_attachment_ready_until_it_is_attached_again(
    mongo_url, tmp_path, control_plane, monkeypatch, timing
):
    timing(mirror_heartbeat=1)
    _, admin = load_local_access(control_plane.kubeconfig_path, None)
    with monkeypatch.context() as patched:
        old_rules = rules_for(source for _, source in REQUIRED)
        patched.setattr(
            "adapters.kubernetes.local_enrolment.read_only_rules", lambda **_: old_rules
        )
        access = await enrol(admin, Route(), Level.READ_ONLY)
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as backend,
        client_of(backend) as http,
    ):
        api = await Api(http, OPERATOR_TOKEN).new_account()
        with monkeypatch.context() as patched:
            old_steps = tuple(each for each in findings.MIRROR_STEPS if each.name not in OPTIONAL)
            patched.setattr(connection, "SOURCES", REQUIRED)
            patched.setattr(attached, "MIRROR_STEPS", old_steps)
            patched.setattr(findings, "MIRROR_STEPS", old_steps)
            patched.setattr(findings, "_KIND_STEPS", old_steps[2:])
            async with reconciling(backend):
                before = await ops.attach(api, "c", access.to_kubeconfig())
        assert before["status"]["checks"].keys().isdisjoint(OPTIONAL)
        events = await timeline(api)

        async with reconciling(backend):
            withheld = dict.fromkeys(OPTIONAL, "PERMISSION")
            cluster = await ops.cluster_when(api, "c", lambda c: reasons(c) == withheld)
            assert (cluster["status"]["isReady"], cluster["stale"]) == (True, False)
            message = cluster["status"]["checks"]["storageclasses"]["message"]
            assert "storageclasses.storage.k8s.io" in message
            assert "`fleetgraph cluster attach c --read-only`" in message
            assert [each["staleClusters"] for each in (await api.call(STALE)).values()] == [
                [],
                ["c"],
                ["c"],
            ]
            assert await timeline(api) == events

            assert await enrol(admin, Route(), Level.READ_ONLY) == access
            left = {name: "PERMISSION" for name, it in OPTIONAL.items() if it.resource == "secrets"}
            await ops.cluster_when(api, "c", lambda c: reasons(c) == left)
            assert not any(each["staleClusters"] for each in (await api.call(STALE)).values())
            added = (await timeline(api))[len(events) :]
            assert {each["check"] for each in added} == OPTIONAL.keys() - left.keys()


async def test_kinds_that_are_not_served_cost_one_request_a_heartbeat_and_no_write(
    live_api, live_backend, control_plane, monkeypatch, timing
):
    timing(mirror_heartbeat=1)
    missing = {source.path for source in OPTIONAL.values()}
    beats = calls_to(monkeypatch, connection.Mirror, "_beat")
    records = live_backend.store.records(CLUSTERS, live_api.account)
    async with ApiProxy(control_plane) as proxy:
        proxy.intercept = lambda request: status(404) if request.path in missing else None
        cluster = await ops.attach(live_api, "c", proxy.kubeconfig)
        assert reasons(cluster) == dict.fromkeys(OPTIONAL, "NOT_FOUND")
        before, began = (await records.get({})).status, len(beats)
        proxy.requests.clear()

        await eventually(lambda: len(beats) >= began + 3)
        assert 0 < sum(url.path in missing for url in proxy.requests) <= len(beats) - began + 1
        assert (await records.get({})).status == before

        missing.clear()
        cluster = await ops.cluster_when(live_api, "c", lambda c: not reasons(c))
        assert cluster["status"]["isReady"]
        assert proxy.watches(STORAGE_CLASSES.path)
