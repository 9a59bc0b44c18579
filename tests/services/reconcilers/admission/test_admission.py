"""What scripted plugins report and are told, while clusters are built in a simulated cloud."""

import itertools
import json
from contextlib import AsyncExitStack

import grpc
import pytest

from entities.admission.plugin import REGISTRATIONS
from services.reconcilers.admission import reports
from tests.support.api.in_process import reconciling
from tests.support.api.managed_clusters import DELETE, change, managed_input
from tests.support.components.admission import (
    CREATE,
    GET,
    UPDATE,
    bench_on,
    hang,
    own_installation,
    status_when,
    using,
)
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.waiting import calls_to, eventually

pytestmark = pytest.mark.slow

ODD = {"a.b": {"$ref": "x", "$id": 1}, "$set": None, "\x00": [2**63 + 1], "": "\x00"}


@pytest.fixture(autouse=True)
def _brisk(timing):
    timing(admission_registration_poll=0.5, busy_poll=0.1, admission_report_poll=0.05)


@pytest.fixture
async def bench(mongo_url, tmp_path, gcp):
    async with own_installation(mongo_url, tmp_path, gcp) as bench:
        yield bench


async def registrations(bench, api):
    found = await bench.backend.store.records(REGISTRATIONS, api.account).all({})
    return sorted((each.cluster_name, each.plugin_name) for each in found)


async def test_reports_follow_a_cluster_that_no_plugin_can_hold_up(
    mongo_url, tmp_path, monkeypatch
):
    counter = itertools.count()

    def chatter(cluster):
        return {"call": next(counter), "ready": cluster["status"]["isReady"]}

    async with bench_on(None, None) as bench, AsyncExitStack() as stack:
        chatty = await bench.plugin("chatty", SetStatusInCluster=chatter)
        await bench.plugin("odd", SetStatusInCluster=ODD)
        await bench.plugin("huge", SetStatusInCluster="x" * 2**15)
        await bench.plugin("stuck", SetStatusInCluster=hang)
        bench.register("dead", socket=f"{chatty.socket}-not", skipWhenUnavailable=True)
        monkeypatch.setenv("FLEETGRAPH_ADMISSION_PLUGINS", json.dumps(bench.entries))
        api = (await stack.enter_async_context(SimulatedFleet(mongo_url, tmp_path))).api
        everyone = using("stuck", "dead", "huge", "odd", "chatty")
        await api.call(CREATE, c=managed_input(spec=everyone))

        status = await status_when(
            api, lambda it: it["isReady"] and (it["plugins"] or {}).get("chatty", {}).get("ready")
        )

        assert status["plugins"]["odd"] == ODD
        assert "'huge' sent a status of more than 32 KiB" in status["pluginErrors"]["huge"]
        assert "'dead' cannot be reached" in status["pluginErrors"]["dead"]
        assert (await api.one(GET, name="shop"))["recordVersion"] == 1

        looks = calls_to(monkeypatch, reports, "_state_of")

        async def falls_silent():
            before, enough = len(chatty.calls), len(looks) + 20 * len(everyone["plugins"])
            await eventually(lambda: len(looks) >= enough)
            return len(chatty.calls) == before

        await eventually(falls_silent)
        await chatty.stop()
        await api.call(UPDATE, c=change(spec=using("odd")))
        status = await status_when(api, lambda it: it["plugins"] == {"odd": ODD})
        assert (status["isReady"], status["pluginErrors"]) == (True, None)


async def test_a_failing_plugin_keeps_its_last_report_until_it_recovers(bench, timing):
    timing(admission_report_refresh=0.1)
    plugin = await bench.plugin("flaky", SetStatusInCluster="first")
    api = await bench.serve()
    await api.call(CREATE, c=managed_input(spec=using("flaky"), paused=True))
    async with reconciling(bench.backend):
        await status_when(api, lambda it: it["plugins"] == {"flaky": "first"})

        plugin.answers["SetStatusInCluster"] = b"{"
        status = await status_when(api, lambda it: it["pluginErrors"])
        assert status["plugins"] == {"flaky": "first"}

        plugin.answers["SetStatusInCluster"] = None
        status = await status_when(api, lambda it: not it["pluginErrors"])
        assert status["plugins"] == {"flaky": "first"}
        assert plugin.calls[-1][1][0]["status"]["plugins"] == {"flaky": "first"}


async def test_a_plugin_is_deregistered_however_a_cluster_leaves_it(bench):
    plugin = await bench.plugin("ledger", Deregister=None)
    api = await bench.serve()
    async with reconciling(bench.backend):
        for name in ("stays", "leaves", "deleted", "forced", "expires"):
            spec = using(("ledger", {"entry": name}))
            await api.call(CREATE, c=managed_input(name, spec=spec, paused=True))

        await api.call(UPDATE, c=change("leaves", spec=using()))
        await api.call(DELETE, name="deleted")
        await api.call(DELETE, name="forced", force=True)
        await api.call(UPDATE, c=change("expires", ttlSeconds=1))

        async def only_one_remains():
            return await registrations(bench, api) == [("stays", "ledger")]

        await eventually(only_one_remains)
    told = {
        each["spec"]["plugins"][0]["parameters"]["entry"] for [each] in plugin.seen("Deregister")
    }
    assert told == {"leaves", "deleted", "forced", "expires"}


async def test_deregistration_outlasts_failures_and_restarts_and_blocks_nothing(bench):
    plugin = await bench.plugin("ledger", Deregister=grpc.StatusCode.INTERNAL)
    api = await bench.serve()
    wanted = managed_input(spec=using("ledger"), paused=True)
    first = await api.one(CREATE, c=wanted)
    await api.call(DELETE, name="shop", force=True)
    await api.call(CREATE, c=wanted)

    async with reconciling(bench.backend):
        await eventually(lambda: len(plugin.calls) > 1)
    assert len(await registrations(bench, api)) == 2

    plugin.answers["Deregister"] = None
    async with reconciling(bench.backend):

        async def is_told():
            return len(await registrations(bench, api)) == 1

        await eventually(is_told)
    assert {each["id"] for [each] in plugin.seen("Deregister")} == {first["id"]}
