"""A cluster that went on changing after the backup that is restored."""

from functools import partial
from urllib.parse import urlsplit

import pytest

from entities.clouds.site import SITES
from entities.events.event import AUDIT
from entities.machines.machine import MACHINES, MachinePhase
from services.machines.life_cycle import retire
from tests.support.api import node_pools
from tests.support.api.in_process import reconciling
from tests.support.api.managed_clusters import (
    UPDATE,
    add_pool,
    change,
    is_ready,
    managed_when,
    says,
)
from tests.support.components import sockets
from tests.support.local_volumes import claim, volume
from tests.support.restores import ADOPT, REMOVE, Restored, unrecorded
from tests.support.simulated_nodes.cloud import SimulatedFleet

pytestmark = pytest.mark.slow


@pytest.fixture
async def cloud(mongo_url, tmp_path):
    async with SimulatedFleet(mongo_url, tmp_path / "old") as cloud:
        yield cloud


@pytest.fixture
def restored(cloud, mongo_url, tmp_path):
    clouds = {"AWS_ENDPOINT_URL": cloud.aws.url, "gcp_endpoint": cloud.gcp.url}
    return Restored(mongo_url, tmp_path, tmp_path / "old/key-ring.json", **clouds)


async def running(cloud, store, count):
    """The machines by name, once they are so many and all ready."""

    async def probe():
        found = await store.records(MACHINES, cloud.api.account).all({})
        states = [(each.phase, each.status.is_ready) for each in found]
        assert states == [(MachinePhase.RUNNING, True)] * count
        return {each.metadata.name: each for each in found}

    return await cloud.until(probe)


async def resize(api, least, most):
    pool = node_pools.pool_input("web", least, most, gcp=node_pools.on_gcp())
    await api.call(node_pools.UPDATE, cluster="shop", pool=pool)


async def stop_the_old_server(cloud):
    """Paused, it touches nothing, and its nodes go on reporting."""
    spec = {"availabilityMode": (await cloud.cluster("shop")).spec.availability_mode}
    await cloud.api.call(UPDATE, c=change(spec=spec, paused=True))


def instance_ids(cloud):
    return {each.id for simulated in (cloud.gcp, cloud.aws) for each in simulated.instances()}


async def listings(cloud, count=3):
    def seen():
        return sum("instances" in method and "ist" in method for method, _ in cloud.gcp.calls)

    wanted = seen() + count
    await cloud.until(lambda: seen() >= wanted)


async def test_newer_machines_keep_running_and_reachable_until_somebody_decides(cloud, restored):
    spec = {"availabilityMode": "HA", "apiCIDRs": ["127.0.0.1/32"]}
    cluster = await cloud.create_cluster("shop", "gcp", **spec)
    await add_pool(cloud.api, "shop", "web")
    recorded = await running(cloud, cloud.backend.store, 3)
    await restored.take_backup(cloud.backend.store)

    replaced = next(iter(recorded.values()))
    cloud.gcp.vanish(replaced.instance_id)
    await cloud.gone(replaced)
    await resize(cloud.api, 2, 2)
    present = await running(cloud, cloud.backend.store, 5)
    newer = sorted(present.keys() - recorded.keys())
    member, kept, unwanted = newer
    await managed_when(cloud.api, is_ready)
    await stop_the_old_server(cloud)
    before = instance_ids(cloud)

    await restored.restore()
    shown = await restored.command("resume", "--yes")
    async with restored.started(cloud.api.account) as (backend, api), reconciling(backend):
        await listings(cloud, 8)
        assert instance_ids(cloud) == before
        await managed_when(api, says(f"without a record: {member}"))
        assert all(f"{present[name].instance_id} has no record" in shown for name in newer)
        assert f"{replaced.metadata.name} " in shown
        routed = cloud.gcp.endpoints()[urlsplit(cluster.endpoint).hostname]
        assert present[member].instance_id in routed
        assert cloud.gcp.admits(present[member].instance_id, present[kept].public_address, 6443)

        async def reported():
            found = await unrecorded(api)
            return all(each["hasNode"] for each in found.values()) and found

        found = await cloud.until(reported)
        assert {name: (each["role"], each["poolName"]) for name, each in found.items()} == {
            member: ("control_plane", None),
            kept: ("worker", "web"),
            unwanted: ("worker", "web"),
        }
        events = backend.store.records(AUDIT, api.account)
        (event,) = await events.all({"changedFields": "unrecordedMachines"})
        assert kept in event.message

        assert "raise its maxCount to 1" in (await api.refusal(ADOPT, name=kept))["message"]
        await resize(api, 0, 1)
        assert await api.one(ADOPT, name=kept) == {"poolName": "web"}
        await cloud.planes["shop"].apply(
            volume("rows", unwanted, persistentVolumeReclaimPolicy="Retain")
        )
        await cloud.planes["shop"].apply(claim("rows"))
        await cloud.planes["shop"].kubectl(
            "wait", "pv/rows", "--for=jsonpath={.status.phase}=Bound"
        )
        refusal = await api.refusal(REMOVE, name=unwanted)
        assert (refusal["code"], "default/rows" in refusal["message"]) == ("IN_USE", True)
        async with sockets.listening(backend) as url:
            command = partial(restored.client_command, url, api, "unrecorded")
            assert member in await command("list", "shop")
            await command("adopt", "shop", member)
            await command("remove", "shop", unwanted, "--destroy-volumes")
        assert (await api.refusal(REMOVE, name=kept))["code"] == "NOT_FOUND"

        assert (await running(cloud, backend.store, 4)).keys() == present.keys() - {unwanted}
        await managed_when(api, is_ready)
        assert instance_ids(cloud) == before - {present[unwanted].instance_id}
        nodes = (await cloud.planes["shop"].get_json("nodes"))["items"]
        assert {each["metadata"]["name"] for each in nodes} == present.keys() - {unwanted}


async def test_a_network_that_was_being_deleted_stays_for_the_newer_machines_in_it(cloud, restored):
    await cloud.create_cluster("shop", "gcp")
    worker = await cloud.add_worker("shop", "aws")
    await stop_the_old_server(cloud)
    await restored.take_backup(cloud.backend.store)
    await restored.restore()
    await restored.command("resume", "--yes")

    async with restored.started(cloud.api.account) as (backend, api):
        # As if the backup had caught the network of an earlier pool on its way out.
        sites = backend.store.records(SITES, api.account)
        await backend.store.records(MACHINES, api.account).delete({"_id": worker.id})
        site = await sites.get({"place.provider": "aws"})
        await backend.store.transaction(lambda tx: retire(tx, site))
        await api.call(UPDATE, c=change(paused=False))

        async def is_settled():
            found = await sites.get({"_id": site.id})
            return not found or (found.status.is_ready and not found.marked_for_deletion)

        async with reconciling(backend):
            await cloud.until(is_settled)
            await listings(cloud)
            assert worker.instance_id in instance_ids(cloud)
            assert list(await unrecorded(api)) == [worker.metadata.name]
