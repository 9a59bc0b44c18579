"""Replicas share the records that can move, and many jobs share their writes."""

import asyncio
import secrets
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.reconciling.leases import Lease, LeaseLost, Leases, lease_key, revoke
from adapters.mongo.store import Store
from adapters.system.tasks import stop
from entities.base import now
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.events.transitions import MAX_CHANGES_IN_A_ROW
from entities.records.record import SYSTEM, Metadata
from entities.records.status import CheckMeta
from services.reconcilers.clusters.reconcile import is_movable
from services.reconcilers.runtime import throttle
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job, Superseded
from services.reconcilers.runtime.steps import Steps, failed
from services.reconcilers.runtime.throttle import ConcurrencyLimiter
from services.reconcilers.supervisor import supervise
from services.records.feed import RecordFeed
from tests.support.waiting import eventually


@pytest.fixture
async def store(mongo_url):
    async with open_database(mongo_url, "motor", f"sharing_{secrets.token_hex(4)}") as database:
        yield Store(database)


async def add_clusters(store, count):
    clusters = [
        ClusterRecord(
            account_name="team",
            display_name="c",
            created_by=SYSTEM,
            metadata=Metadata(name=f"c{number}"),
            cluster_dns_suffix="c.local",
        )
        for number in range(count)
    ]
    await store.records(CLUSTERS, "team").replace(clusters)
    return clusters


@asynccontextmanager
async def replica(store):
    """Yields the ids that it is working on. It surveys often, and never expires by itself."""
    working, feed, leases = set(), RecordFeed(store), Leases(store, seconds=600)
    leases.seconds = 0.2

    async def reconcile(job):
        working.add(job.record.id)
        try:
            await asyncio.Event().wait()
        finally:
            working.remove(job.record.id)

    wanted = Reconciler(CLUSTERS, reconcile, interruptible=True, is_movable=is_movable)
    task = asyncio.ensure_future(supervise(store, feed, leases, [wanted]))
    try:
        yield working
    finally:
        await stop(task)
        await feed.close()


async def shared_as(counts, *replicas):
    def holds():
        assert [len(each) for each in replicas] == counts
        return len(set().union(*replicas)) == sum(counts)

    await eventually(holds, interval=0.02)


async def test_replicas_even_out_as_they_come_and_go(store):
    await add_clusters(store, 12)
    async with replica(store) as first:
        await shared_as([12], first)
        async with replica(store) as second:
            await shared_as([6, 6], first, second)
            async with replica(store) as third:
                await shared_as([4, 4, 4], first, second, third)
            await shared_as([6, 6], first, second)
        await shared_as([12], first)
    assert await store.database.leases.count_documents({}) == 0


async def test_the_records_of_a_dead_replica_are_taken_over(store):
    clusters, dead = await add_clusters(store, 4), Leases(store, seconds=600)
    await dead.join()
    for each in clusters[:2]:
        await dead.acquire(lease_key(CLUSTERS, each.id))
    holder = {"_id": (await store.database.leases.find_one({"isReplica": True}))["_id"]}
    async with replica(store) as survivor:
        await eventually(lambda: survivor == {each.id for each in clusters[2:]}, interval=0.02)
        await store.database.leases.update_one(holder, [{"$set": {"expiresAt": "$$NOW"}}])
        await shared_as([4], survivor)


async def test_the_share_of_a_replica_that_takes_nothing_is_not_left_lying(store):
    await add_clusters(store, 4)
    await Leases(store, seconds=600).join()
    async with replica(store) as willing:
        await shared_as([4], willing)


def test_only_a_control_plane_of_processes_is_bound_to_its_replica():
    specs = [{}, {"hosted": {"hostCluster": "prod"}}, {"hosted": {}}]
    assert [is_movable({"spec": each}) for each in specs] == [True, True, False]


@pytest.fixture
async def jobs(store, timing):
    """Three that have published once, and so may share their writes."""
    timing(write_batch=0)
    leases, together = Leases(store, seconds=600), throttle.Throttle(CLUSTERS)
    made = [
        Job(CLUSTERS, each, await leases.acquire(lease_key(CLUSTERS, each.id)), together)
        for each in await add_clusters(store, 3)
    ]
    for job in made:
        job.record.kubernetes_version = "v1"
        await job.publish()
    return made


@pytest.fixture
def lone_writes(jobs, monkeypatch):
    keys, fenced = [], Lease.fenced

    def noted(lease, change):
        keys.append(lease.key)
        return fenced(lease, change)

    monkeypatch.setattr(Lease, "fenced", noted)
    return keys


async def beat(store, jobs):
    """Each job's exception, or whether its time was stored."""
    moment = now()
    beats = (job.publish_time("last_online_at", moment) for job in jobs)
    errors = await asyncio.gather(*beats, return_exceptions=True)
    found = await store.records(CLUSTERS, "team").all({"lastOnlineAt": moment})
    stored = {each.id for each in found}
    return [
        (error and type(error), job.record.id in stored)
        for job, error in zip(jobs, errors, strict=True)
    ]


async def test_heartbeats_share_a_transaction_unless_more_has_changed(store, jobs, lone_writes):
    jobs[0].record.kubernetes_version = "v2"

    assert await beat(store, jobs) == [(None, True)] * 3

    assert lone_writes == [lease_key(CLUSTERS, jobs[0].record.id)]
    assert await store.records(CLUSTERS, "team").get({"kubernetesVersion": "v2"})


async def test_a_shared_heartbeat_is_fenced(store, jobs):
    await store.transaction(lambda tx: revoke(tx, lease_key(CLUSTERS, jobs[0].record.id)))
    assert await beat(store, jobs) == [(LeaseLost, False), (None, True), (None, True)]


async def test_a_shared_heartbeat_is_for_one_version(store, jobs):
    await store.records(CLUSTERS, "team").set({"_id": jobs[0].record.id}, {"recordVersion": 2})
    assert await beat(store, jobs) == [(Superseded, False), (None, True), (None, True)]


async def test_a_flapping_record_keeps_reporting_to_the_timeline(store, jobs, lone_writes):
    steps = Steps(jobs[0].record, [CheckMeta(name="reach", title="Reach")])
    for attempt in range(MAX_CHANGES_IN_A_ROW + 1):
        steps.report("reach", failed("no", f"REASON_{attempt}"))
        await jobs[0].publish()
    lone_writes.clear()

    assert await beat(store, jobs) == [(None, True)] * 3
    assert lone_writes == [lease_key(CLUSTERS, jobs[0].record.id)]


async def test_a_turn_that_only_waits_lets_the_next_in_but_one_that_works_does_not():
    limiter, entered = ConcurrencyLimiter(at_once=1, max_hold=0), []

    async def enter(name):
        async with limiter.slot():
            entered.append(name)

    async with AsyncExitStack() as stack:
        await stack.enter_async_context(limiter.slot())
        await enter("beside a wait")
        with limiter.working():
            queued = asyncio.ensure_future(enter("after the work"))
            await asyncio.wait([queued], timeout=0.02)
            assert entered == ["beside a wait"]
        await queued
    assert entered == ["beside a wait", "after the work"]
