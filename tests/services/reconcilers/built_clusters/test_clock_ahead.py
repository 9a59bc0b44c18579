"""What a server notes or decides while its clock is ahead must not outlast the correction."""

import asyncio
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime

import pytest

from entities.base import now
from entities.clouds.site import SITES
from entities.machines.machine import MACHINES, MachinePhase
from services.reconcilers.clouds import inventory
from tests.support.api.managed_clusters import RETRY, UPDATE, change
from tests.support.reconciler_runs import next_run
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.timing import override_timing
from tests.support.wrong_clock import NINE_HOURS

pytestmark = pytest.mark.slow


@contextmanager
def server_ahead():
    """The clusters, the clouds and the database keep the true time."""

    class Ahead(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + NINE_HOURS

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("entities.base.datetime", Ahead)
        yield


@pytest.fixture(scope="module")
async def cloud(mongo_url, tmp_path_factory):
    with override_timing(wall_clock_poll=0.5):
        async with SimulatedFleet(mongo_url, tmp_path_factory.mktemp("fleet")) as cloud:
            await cloud.create_cluster("shop", "gcp")
            yield cloud


@asynccontextmanager
async def paused(cloud):
    await cloud.api.call(UPDATE, c=change(paused=True))
    yield
    await cloud.api.call(UPDATE, c=change(paused=False))


async def note_ahead(cloud, kind, record, field):
    """Again, if a reconciler that had not yet seen the pause wrote over it."""
    records, where = cloud.backend.store.records(kind, cloud.api.account), {"_id": record.id}

    async def is_noted():
        await records.set(where, {field: now() + NINE_HOURS})
        await next_run(record.id)
        return await records.documents(where | {field: {"$gt": now()}}, ["_id"])

    await cloud.until(is_noted)


async def test_a_machine_that_never_joins_is_given_up_in_the_usual_time(cloud, monkeypatch, timing):
    monkeypatch.setattr(cloud, "joins", lambda _: False)
    machine = await cloud.add_worker("shop", "gcp", wait=False)
    await cloud.machine_when(machine, lambda it: it.secret_given_at)
    async with paused(cloud):
        await note_ahead(cloud, MACHINES, machine, "secretGivenAt")
        timing(machine_join=1)
    await cloud.in_phase(machine, MachinePhase.FAILED)


async def test_a_new_machine_is_not_lost_for_missing_from_an_earlier_listing(cloud, monkeypatch):
    (site,) = await cloud.sites("shop")
    may_list = asyncio.Event()

    async def once_allowed(context, list_instances=inventory._list_instances, **options):
        await may_list.wait()
        await list_instances(context, **options)

    async with paused(cloud):
        await note_ahead(cloud, SITES, site, "observedAt")
        monkeypatch.setattr(inventory, "_list_instances", once_allowed)
    try:
        machine = await cloud.add_worker("shop", "gcp", wait=False)
        await cloud.machine_when(machine, lambda it: it.instance_id)
        await next_run(machine.id)
        assert (await cloud.latest(machine)).phase is MachinePhase.LAUNCHING
    finally:
        may_list.set()
    await cloud.in_phase(machine, MachinePhase.RUNNING)


async def test_a_cluster_expires_only_once_its_own_clock_agrees(cloud):
    await cloud.api.call(UPDATE, c=change(ttlSeconds=3600))
    with server_ahead():
        await cloud.api.call(RETRY, name="shop")

        async def has_decided():
            cluster = await cloud.cluster("shop")
            assert cluster.marked_for_deletion or cluster.access_issued_at > datetime.now(UTC)
            return cluster

        assert not (await cloud.until(has_decided)).marked_for_deletion
        # This time the cluster refuses the server's certificate, which is not yet valid.
        version = (await cloud.api.one(RETRY, name="shop"))["recordVersion"]

        async def has_decided_again():
            cluster = await cloud.cluster("shop")
            reported = cluster.status.checks["network"].generation
            return cluster.marked_for_deletion or reported == version

        await cloud.until(has_decided_again)
    assert not (await cloud.cluster("shop")).marked_for_deletion

    (site,) = await cloud.sites("shop")
    async with paused(cloud):
        await note_ahead(cloud, SITES, site, "builtAt")
    await cloud.api.call(UPDATE, c=change(ttlSeconds=1))

    async def is_gone():
        return await cloud.cluster("shop") is None

    await cloud.until(is_gone)
