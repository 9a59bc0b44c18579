import asyncio
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from adapters.mongo.reconciling.leases import Leases
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.errors import Unavailable
from services.reconcilers.mirror.findings import CONNECTION, MIRROR_STEPS
from services.reconcilers.mirror.reconcile import mirror_lag
from services.reconcilers.runtime.controller import Controller, Reconciler
from services.reconcilers.runtime.job import Superseded
from services.reconcilers.runtime.steps import Steps, failed, passed
from tests.support.api import operations as ops
from tests.support.components.monitoring import measuring, scrape
from tests.support.waiting import eventually


async def new_cluster(api, backend, name="c"):
    created = await ops.create_cluster(api, name)
    return await backend.store.records(CLUSTERS, api.account).get({"_id": created["id"]})


async def test_runs_count_by_result_and_a_change_is_delayed_once(api, backend):
    faults, is_done = [Superseded(), Unavailable(""), "check", None, ValueError()], asyncio.Event()

    async def reconcile(job):
        if not faults:
            job.record.last_online_at = now() - timedelta(hours=1)
            is_done.set()
            await asyncio.Future()
        if isinstance(fault := faults.pop(0), Exception):
            raise fault
        if fault:
            Steps(job.record, MIRROR_STEPS).report(CONNECTION, failed("refused"))
        return 0

    older = await new_cluster(api, backend, "older")
    await eventually(lambda: now() > older.sync_status.sync_scheduled_at)
    with measuring() as port, capture_logs():
        before, leases = await scrape(port), Leases(backend.store)
        controller = Controller(backend.store, leases, Reconciler(CLUSTERS, reconcile, True))
        try:
            await controller.resync((await new_cluster(api, backend)).id)
            await is_done.wait()
            is_done.clear()
            await controller.resync(older.id)
            await is_done.wait()
            seen = await scrape(port)
        finally:
            await controller.stop()
            await leases.release_all()
        after = await scrape(port)

    results = seen.matching("fleetgraph_reconciles_total", kind="clusters")
    assert {each.labels["result"]: each.value for each in results} == dict.fromkeys(
        ("INTERRUPTED", "UNAVAILABLE", "FAILED", "OK", "INTERNAL"), 1
    )
    assert seen.total("reconcile_delay_seconds_count", kind="clusters") == 1
    assert seen.total("mirror_lag_seconds") >= 3600
    for gauge, rise in ("mirror_clusters", 2), ("mirror_lagging_clusters", 2), ("reconcilers", 1):
        assert seen.total(gauge) - rise == before.total(gauge) == after.total(gauge)


async def test_a_mirror_lags_since_its_last_heartbeat_or_its_first_gap(api, backend):
    cluster = await new_cluster(api, backend)
    steps = Steps(cluster, MIRROR_STEPS)
    for step in MIRROR_STEPS:
        steps.report(step.name, passed())
    assert mirror_lag(cluster, now()) is None

    steps.report("nodes", failed("The API server failed.", "SERVER"))
    moment = cluster.status.checks["nodes"].started_at + timedelta(seconds=100)
    cluster.last_online_at = moment - timedelta(seconds=10)
    assert mirror_lag(cluster, moment) == 100

    steps.report("nodes", failed("The kubeconfig may not list them.", "PERMISSION"))
    assert mirror_lag(cluster, moment) == 10

    cluster.marked_for_deletion = True
    assert mirror_lag(cluster, moment) is None


@pytest.mark.slow
async def test_a_real_clusters_changes_are_timed(live_api, control_plane):
    async def timed():
        return (await scrape(port)).total("mirror_write_seconds_count", resource="namespaces")

    with measuring() as port:
        await ops.attach(live_api, "c", control_plane.kubeconfig)
        await control_plane.kubectl("create", "namespace", "timed")

        assert await eventually(timed)
        assert (await scrape(port)).total("mirror_clusters") >= 1
