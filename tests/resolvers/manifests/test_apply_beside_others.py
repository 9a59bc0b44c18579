"""Admission plugins have their say, and neither they nor other writers hold anybody up."""

import asyncio

import pytest

from entities.clusters.cluster import CLUSTERS
from services.clouds import catalogue
from services.releases import changes as releases
from tests.support.api import manifests as m
from tests.support.api.manifests import APPLY, apply, changes, outcomes
from tests.support.components.admission import add, bench_on, using
from tests.support.waiting import eventually


@pytest.fixture
async def bench(backend, api):
    await apply(api, m.attached())
    async with bench_on(backend, api) as it:
        yield it


def guarded(name, **fields):
    cluster = m.hosted(name, "prod", **fields)
    return cluster | {"spec": cluster["spec"] | using("policy")}


async def test_a_dry_run_shows_plugins_patches_and_vetoes(bench):
    await bench.plugin(
        "policy",
        MutateCluster=[add("/metadata/labels/team", "web")],
        ValidateClusterCreate=lambda new: [] if "expiresAt" in new else [("ttlSeconds", "is due")],
    )
    api = await bench.serve()
    result = await apply(api, guarded("lasting"), guarded("brief", ttlSeconds=60), dryRun=True)
    assert [(each["path"], each["message"]) for each in result["violations"]] == [
        ("records.0.ttlSeconds", "is due (admission plugin 'policy')")
    ]
    assert changes(result["records"][0])["metadata.labels.team"] == (None, "web")
    for outcome in ("created", "unchanged"):
        assert outcomes(await apply(api, guarded("brief", ttlSeconds=60))) == {"brief": outcome}


async def test_a_plugin_that_is_down_is_worth_a_retry(bench):
    bench.register("policy", socket="/nonexistent/policy")
    refusal = await (await bench.serve()).refusal(APPLY, records=[guarded("a")])
    assert (refusal["code"], refusal["retryable"]) == ("UNAVAILABLE", True)


async def test_a_slow_plugin_holds_no_lock_and_is_asked_once(bench, timing):
    timing(slow_calls_wait=0)
    may_answer = asyncio.Event()

    async def slowly(_cluster):
        await may_answer.wait()

    plugin = await bench.plugin("policy", MutateCluster=None, ValidateClusterCreate=slowly)
    api = await bench.serve()
    records = m.attached(displayName="Applied"), guarded("preview", ttlSeconds=60)
    applying = asyncio.ensure_future(apply(api, *records))
    await eventually(lambda: plugin.seen("ValidateClusterCreate"))

    meanwhile = await apply(api, m.attached(displayName="Meanwhile"))
    assert changes(meanwhile["records"][0]) == {"displayName": ("prod", "Meanwhile")}
    may_answer.set()

    assert changes((await applying)["records"][0]) == {"displayName": ("Meanwhile", "Applied")}
    assert [name for name, _ in plugin.calls] == ["MutateCluster", "ValidateClusterCreate"]


async def test_a_slow_cloud_holds_no_lock_and_is_asked_once(api, gcp, monkeypatch, timing):
    timing(slow_calls_wait=0)
    asked, may_answer = [], asyncio.Event()

    async def slowly(site):
        asked.append(site)
        await may_answer.wait()
        return await site.regions()

    monkeypatch.setattr(catalogue._REGIONS, "_read", slowly)
    await apply(api, m.attached())
    records = m.gcp_secret(gcp), m.attached(displayName="Applied"), m.managed(), m.pool()
    applying = asyncio.ensure_future(apply(api, *records))
    await eventually(lambda: asked)

    assert outcomes(await apply(api, m.attached(displayName="Meanwhile"))) == {"prod": "changed"}
    may_answer.set()
    assert outcomes(await applying)["workers"] == "created"
    assert len(asked) == 1


async def test_a_busy_reconciler_cannot_beat_every_run(api, backend, monkeypatch):
    await apply(api, m.attached())
    create, heartbeats = releases.create_release, []

    async def after_a_heartbeat(*arguments):
        beat = backend.store.records(CLUSTERS, api.account).set({}, {})
        heartbeats.append(asyncio.ensure_future(beat))
        # One that has to wait for the transaction does not come back before it ends.
        await asyncio.wait(heartbeats, timeout=0.2)
        return await create(*arguments)

    monkeypatch.setattr(releases, "create_release", after_a_heartbeat)
    assert outcomes(await apply(api, m.release())) == {"web": "created"}
    assert all(await asyncio.gather(*heartbeats))


async def test_two_pipelines_that_apply_the_same_at_once_create_it_once(api):
    both = await asyncio.gather(*(apply(api, m.attached(), m.release()) for _ in range(2)))
    assert sorted(outcomes(each)["web"] for each in both) == ["created", "unchanged"]
