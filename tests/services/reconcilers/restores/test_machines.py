"""Restoring managed clusters on simulated nodes, with a real etcd, receiver and API server."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from adapters.system.tasks import stop
from entities.machines.machine import MachinePhase
from entities.mirror.kinds import NAMESPACES, VOLUMES
from entities.records.kind import NAME
from services.cluster_backups import etcd_access
from services.reconcilers.restores.run import Restoring
from tests.support import local_volumes
from tests.support.api import in_process
from tests.support.api.managed_clusters import (
    DELETE,
    RETRY,
    UPDATE,
    add_pool,
    change,
    in_phase,
    managed_when,
    until_gone,
)
from tests.support.api.restores import GET, RESTORE, backed_up, restore_ends
from tests.support.simulated_nodes.restores import RestorableFleet
from tests.support.timing import override_timing

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]

VERSION = "1.34.3"


class Crashes:
    """While it is on, the server dies the first time that each step ends in each state: after what
    the step did, and before that is stored."""

    def __init__(self, monkeypatch):
        self.is_on, self.seen, self._crashed = False, [], asyncio.Event()
        self._reconciling, attempt = in_process.reconciling, Restoring._attempt

        async def fatal_attempt(restoring, step):
            outcome = await attempt(restoring, step)
            if self.is_on and (point := (step.meta.name, outcome.has_passed)) not in self.seen:
                self.seen.append(point)
                self._crashed.set()
                await asyncio.Future()
            return outcome

        monkeypatch.setattr(Restoring, "_attempt", fatal_attempt)
        monkeypatch.setattr(in_process, "reconciling", self._restarting)

    @asynccontextmanager
    async def _restarting(self, backend):
        async def live():
            while True:
                async with self._reconciling(backend):
                    await self._crashed.wait()
                self._crashed.clear()

        lives = asyncio.ensure_future(live())
        try:
            yield
        finally:
            await stop(lives)


@pytest.fixture
def crashes(monkeypatch):
    return Crashes(monkeypatch)


@pytest.fixture
async def fleet(mongo_url, tmp_path_factory, monkeypatch, crashes):
    fleet = RestorableFleet(mongo_url, tmp_path_factory.mktemp("fleet"))
    monkeypatch.setattr(etcd_access, "_members", fleet.etcd_members)
    with override_timing(restore_retry=0.3, pool_settled_poll=0.5):
        async with fleet:
            yield fleet


async def settled(fleet, cloud, count):
    """The machines by name, once they, the instances and the nodes are the same and that many."""

    async def probe():
        machines = {each.metadata.name: each for each in await fleet.machines("shop")}
        assert [each.phase for each in machines.values()] == [MachinePhase.RUNNING] * count
        nodes = (await fleet.planes["shop"].get_json("nodes"))["items"]
        assert {each["metadata"]["name"] for each in nodes} == machines.keys()
        assert {each.name for each in cloud.instances()} == machines.keys()
        return machines

    return await fleet.until(probe)


async def mirrors(fleet, kind, *, has, lacks=None):
    async def probe():
        found = await fleet.backend.store.records(kind, fleet.api.account).documents({}, [NAME])
        names = {each["metadata"]["name"] for each in found}
        return has in names and lacks not in names

    await fleet.until(probe)


async def test_a_crash_after_each_step_converges_with_no_machine_left_over(fleet, crashes):
    api = fleet.api
    before = await fleet.create_cluster("shop", "gcp", availabilityMode="HA", version=VERSION)
    await add_pool(api, "shop", "old", 1)
    old = await settled(fleet, fleet.gcp, 4)
    await fleet.planes["shop"].kubectl("create", "namespace", "saved")
    backup = await backed_up(api, "shop")
    await fleet.planes["shop"].kubectl("create", "namespace", "later")
    await add_pool(api, "shop", "new", 1)
    (late,) = (await settled(fleet, fleet.gcp, 5)).keys() - old.keys()

    holder = next(name for name, each in old.items() if each.is_control_plane)
    await fleet.planes["shop"].apply(
        local_volumes.volume("one", holder), local_volumes.volume("two", late)
    )
    refusal = await api.refusal(RESTORE, name="shop")
    assert refusal["code"] == "IN_USE"
    assert all(f"on {each}" in refusal["message"] for each in (holder, late))

    crashes.is_on = True
    with override_timing(cloud_visibility=600):
        await api.call(RESTORE, name="shop", destroy=True)
        upgrade = change(spec={"availabilityMode": "HA", "version": "1.35"})
        assert "is being restored" in (await api.refusal(UPDATE, c=upgrade))["message"]
        after = await restore_ends(api, "shop", timeout=600)

    names = ("Verify", "BackUp", "Machines", "Stop", "Launch", "Load", "Start", "Nodes")
    assert {(f"restore{each}", True) for each in names} <= set(crashes.seen)
    assert {(f"restore{each}", False) for each in ("BackUp", "Stop", "Launch")} <= set(crashes.seen)
    assert (after["endpoint"], after["clusterUID"]) == (before.endpoint, before.cluster_uid)
    assert after["restore"]["backupId"] == backup
    assert after["restore"]["undoBackupId"] not in (None, backup)
    machines = await settled(fleet, fleet.gcp, 5)
    assert [each.pool_name for name, each in machines.items() if name in (*old, late)] == ["old"]
    await mirrors(fleet, NAMESPACES, has="saved", lacks="later")

    await api.call(DELETE, name="shop", cascade=True)
    await until_gone(api)
    assert fleet.gcp.leftovers() == []


async def test_a_lost_cluster_comes_back_and_so_does_a_deleted_one_with_its_pool(fleet):
    api = fleet.api
    before = await fleet.create_cluster("shop", "aws", version=VERSION)
    await add_pool(api, "shop", "web", 1, secretName="gcp", region="europe-west1")
    founder = next(each for each in await fleet.machines("shop") if each.is_control_plane)
    await fleet.planes["shop"].kubectl("create", "namespace", "saved")
    await fleet.planes["shop"].apply(local_volumes.volume("gone", founder.metadata.name))
    await mirrors(fleet, VOLUMES, has="gone")
    await backed_up(api, "shop")
    await api.call(UPDATE, c=change(provider="aws", deletionProtection=True))

    fleet.aws.vanish(founder.instance_id)
    lost = await managed_when(api, in_phase("Failed"))
    assert "infra_restoreCluster" in lost["status"]["reason"]

    # Neither its protection nor a volume that went with its machine stands in the way.
    fleet.joins = lambda machine: False
    with override_timing(machine_join=2):
        await api.call(RESTORE, name="shop")
        stuck = await restore_ends(api, "shop", "FAILED")
    assert (stuck["status"]["phase"], stuck["restore"]["undoBackupId"]) == ("Failed", None)
    assert "infra_retryCluster starts again" in stuck["restore"]["message"]
    fleet.joins = lambda machine: True
    await api.call(RETRY, name="shop")
    await managed_when(api, lambda it: it["status"]["isReady"])
    assert (await restore_ends(api, "shop"))["endpoint"] == before.endpoint
    assert len(fleet.aws.instances()) == 1

    async def has_its_worker():
        nodes = (await fleet.planes["shop"].get_json("nodes"))["items"]
        machines = await fleet.machines("shop")
        assert {each.pool_name for each in machines} == {None, "web"}
        assert {each["metadata"]["name"] for each in nodes} == {it.metadata.name for it in machines}
        return (await api.one(GET, name="shop"))["status"]["isReady"]

    await fleet.until(has_its_worker)
    await api.call(UPDATE, c=change(provider="aws", deletionProtection=False))
    await fleet.planes["shop"].kubectl("create", "namespace", "final")
    await api.call(DELETE, name="shop", cascade=True)
    await until_gone(api)
    assert fleet.aws.leftovers() == fleet.gcp.leftovers() == []

    await api.call(RESTORE, name="shop")
    revived = await restore_ends(api, "shop")
    assert (revived["clusterUID"], revived["id"] != before.id) == (before.cluster_uid, True)
    await mirrors(fleet, NAMESPACES, has="final")
    await fleet.until(has_its_worker)


async def test_a_restore_wins_over_an_upgrade_and_returns_to_the_older_version(fleet):
    api = fleet.api
    before = await fleet.create_cluster("shop", "gcp", version=VERSION)
    await add_pool(api, "shop", "web", 1)
    old = await settled(fleet, fleet.gcp, 2)
    await fleet.planes["shop"].kubectl("create", "namespace", "saved")
    fleet.joins = lambda machine: not machine.replaces
    await api.call(UPDATE, c=change(spec={"version": "1.35"}))

    async def has_a_replacement():
        return any(each.replaces and each.secret_given_at for each in await fleet.machines("shop"))

    await fleet.until(has_a_replacement)
    await api.call(RESTORE, name="shop")
    after = await restore_ends(api, "shop")

    assert after["spec"]["version"] == before.spec.version
    assert (await fleet.cluster("shop")).upgrade is None
    machines = await settled(fleet, fleet.gcp, 2)
    assert {each.version for each in machines.values()} == {before.spec.version}
    assert [each.pool_name for name, each in machines.items() if name in old] == ["web"]
    await mirrors(fleet, NAMESPACES, has="saved")
