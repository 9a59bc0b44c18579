"""Upgrades on simulated nodes. They are k3s's, since kubeadm's need a real etcd on each machine."""

import json

import pytest

from tests.support.api import node_pools
from tests.support.api.managed_clusters import UPDATE, change
from tests.support.api.upgrades import PAUSE, RESUME, STATE
from tests.support.api.waits import wait
from tests.support.lab.cloud_config import CloudConfig
from tests.support.local_volumes import volume
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.simulated_nodes.crashes import CrashingReconcilers
from tests.support.simulated_nodes.live_pools import CLUSTER, Pools, names
from tests.support.timing import override_timing

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

OLD, NEW = "v1.34.3+k3s1", "v1.35.9+k3s1"
NO_BACKUPS = {"enabled": False}


@pytest.fixture
async def fleet(mongo_url, tmp_path_factory):
    with override_timing(pool_settled_poll=0.3, pool_survey=0.2):
        async with SimulatedFleet(mongo_url, tmp_path_factory.mktemp("fleet")) as it:
            yield it


@pytest.fixture
def crashing(monkeypatch):
    return CrashingReconcilers(monkeypatch)


async def cluster_with_pools(fleet, provider="gcp", mode="dev", **counts):
    await fleet.create_cluster(
        CLUSTER, provider, version=OLD, availabilityMode=mode, backups=NO_BACKUPS
    )
    pools = Pools(fleet)
    for name, count in counts.items():
        await pools.create(
            name, count, count, **({"gcp": node_pools.on_gcp()} if provider == "gcp" else {})
        )
        await pools.settled(name, count)
    return pools


async def ask(fleet, provider="gcp", **spec):
    await fleet.api.call(UPDATE, c=change(CLUSTER, provider, {"availabilityMode": None} | spec))


async def outcome(fleet):
    """What `fleetgraph wait` would end with."""
    for _ in range(4):
        if (result := await wait(fleet.api, "Cluster", CLUSTER))["outcome"] != "TIMED_OUT":
            break
    return result


async def versions(fleet):
    return {each.metadata.name: each.version for each in await fleet.machines(CLUSTER)}


async def nothing_is_left_over(fleet, cloud):
    nodes = (await fleet.planes[CLUSTER].get_json("nodes"))["items"]
    machines = (await versions(fleet)).keys()
    assert {each.name for each in cloud.instances()} == machines
    assert {each["metadata"]["name"] for each in nodes} - {"own"} == machines


async def in_state(fleet, state):
    async def probe():
        upgrade = (await fleet.api.one(STATE, name=CLUSTER))["upgrade"]
        assert upgrade["state"] == state, upgrade
        return upgrade

    return await fleet.until(probe)


async def test_a_crash_after_each_step_converges_with_no_machine_left_over(crashing, fleet):
    await cluster_with_pools(fleet, web=1)
    joined = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "own"}}
    await fleet.planes[CLUSTER].apply(joined)
    old, (address,) = await versions(fleet), fleet.gcp.endpoints()

    await crashing.begin(fleet.api.account)
    await ask(fleet, version="1.35")
    result = await outcome(fleet)
    crashing.end()

    assert result["outcome"] == "REACHED", result
    new = await versions(fleet)
    assert list(new.values()) == [NEW, NEW]
    assert not old.keys() & new.keys()
    await nothing_is_left_over(fleet, fleet.gcp)
    leader, worker = sorted(await fleet.machines(CLUSTER), key=lambda each: each.creation_time)
    assert (leader.is_control_plane, worker.pool_name) == (True, "web")
    assert {at: list(ids) for at, ids in fleet.gcp.endpoints().items()} == {
        address: [leader.instance_id]
    }
    for instance in fleet.gcp.instances():
        files = CloudConfig(instance.user_data).files
        assert f"VERSION={NEW}\n" in files["/etc/fleetgraph/node.env"]
        k3s = json.loads(files["/etc/rancher/k3s/config.yaml"])
        assert (k3s["server"], k3s.get("cluster-init")) == (f"https://{address}:6443", None)
    assert crashing.crashes >= 12
    assert crashing.most_machines == 3
    upgrade = await in_state(fleet, "DONE")
    assert (upgrade["fromVersion"], upgrade["toVersion"]) == (OLD, NEW)
    assert "own (unknown)" in upgrade["message"]


@pytest.mark.full
async def test_an_ha_cluster_with_two_pools_survives_a_crash_after_each_step(crashing, fleet):
    await cluster_with_pools(fleet, "aws", "HA", web=2, jobs=1)
    await crashing.begin(fleet.api.account)
    await ask(fleet, "aws", version="1.35")
    assert (await outcome(fleet))["outcome"] == "REACHED"
    crashing.end()

    assert list((await versions(fleet)).values()) == [NEW] * 6
    await nothing_is_left_over(fleet, fleet.aws)
    assert crashing.most_machines == 7
    members = [each for each in await fleet.machines(CLUSTER) if each.is_control_plane]
    assert len({each.spec.zone for each in members}) == 3


@pytest.mark.full
async def test_it_stops_at_a_machine_that_does_not_join_and_is_taken_back_or_retried(fleet):
    await cluster_with_pools(fleet, web=1)
    old = await versions(fleet)

    async def stops(check, until_only):
        with override_timing(machine_join=3):
            result = await outcome(fleet)
        assert (result["failedCheck"]["name"], result["failedCheck"]["reason"]) == (
            check,
            "JOIN_FAILED",
        )

        async def is_cleared():
            return len(await versions(fleet)) == until_only

        await fleet.until(is_cleared)

    fleet.joins = lambda machine: machine.version == OLD
    await ask(fleet, version="1.35")
    await stops("upgradeControlPlane", 2)
    await ask(fleet, version=OLD)
    assert (await outcome(fleet))["outcome"] == "REACHED"
    assert await versions(fleet) == old

    await ask(fleet, version="1.35")
    await stops("upgradeControlPlane", 2)
    fleet.joins = lambda machine: machine.is_control_plane
    await fleet.api.call(RESUME, name=CLUSTER)
    await fleet.until(lambda: has_versions(fleet, OLD, NEW))
    await stops("upgradePools", 2)
    assert await has_versions(fleet, OLD, NEW)
    refusal = await fleet.api.refusal(UPDATE, c=change(CLUSTER, spec={"version": OLD}))
    assert "downgrade" in refusal["message"]

    fleet.joins = lambda machine: True
    await fleet.api.call(RESUME, name=CLUSTER)
    assert (await outcome(fleet))["outcome"] == "REACHED"
    assert await has_versions(fleet, NEW, NEW)
    await nothing_is_left_over(fleet, fleet.gcp)


async def has_versions(fleet, *expected):
    return sorted((await versions(fleet)).values()) == list(expected)


@pytest.mark.full
async def test_no_upgrade_starts_without_its_backup(fleet):
    await fleet.create_cluster(CLUSTER, "gcp", version=OLD)
    old = await versions(fleet)
    await ask(fleet, version="1.35")

    async def has_failed():
        return (await fleet.cluster(CLUSTER)).status.checks["upgradeBackup"].reason == "BACKUP"

    await fleet.until(lambda: in_state(fleet, "RUNNING"))
    await fleet.until(lambda: checks_include(fleet, "upgradeBackup"))
    await fleet.until(has_failed)
    assert await versions(fleet) == old


async def checks_include(fleet, name):
    return name in (await fleet.cluster(CLUSTER)).status.checks


@pytest.mark.full
async def test_pauses_volumes_and_budgets_each_hold_a_machine_back(fleet):
    pools, api = await cluster_with_pools(fleet, data=1, web=1), fleet.api
    by_pool = {each.pool_name: each.metadata.name for each in await fleet.machines(CLUSTER)}
    await pools.plane.apply(volume("etc", by_pool[None]), volume("db", by_pool["data"]))
    await pools.run_pod("shop", {"fleetgraph.io/pool": "web"})
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "shop"}}}
    metadata = {"name": "shop", "namespace": "default"}
    await pools.plane.apply(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata,
            "spec": budget,
        }
    )
    old = await versions(fleet)

    await api.call(PAUSE, name=CLUSTER)
    await ask(fleet, version="1.35")
    await in_state(fleet, "PAUSED")
    await api.call(RESUME, name=CLUSTER)
    held = (await outcome(fleet))["failedCheck"]
    assert (held["name"], held["reason"]) == ("upgradeControlPlane", "LOCAL_VOLUMES")
    assert f"db (claim default/db) on {by_pool['data']}" in held["message"]
    assert await versions(fleet) == old

    await pools.plane.kubectl(
        "patch", "pv/etc", "--type=merge", '--patch={"spec":{"claimRef":null}}'
    )
    await pools.saying("web", "replacement", "disruption budget")
    assert {by_pool["web"], by_pool["data"]} <= (await versions(fleet)).keys()
    await pools.plane.kubectl("delete", "pdb/shop")
    await in_state(fleet, "FAILED")
    assert await has_versions(fleet, OLD, NEW, NEW)

    await api.call(RESUME, name=CLUSTER, destroy=True)
    assert (await outcome(fleet))["outcome"] == "REACHED"
    assert await has_versions(fleet, NEW, NEW, NEW)


@pytest.mark.full
async def test_a_member_that_gets_a_volume_during_its_drain_stays_a_member(fleet):
    pools = await cluster_with_pools(fleet)
    (old,) = await fleet.machines(CLUSTER)
    pod = node_pools.pod_spec(nodeName=old.metadata.name)
    metadata = {"name": "slow", "namespace": "default", "finalizers": ["example.com/hold"]}
    await pools.plane.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod})

    await ask(fleet, version="1.35")
    await fleet.machine_when(old, lambda it: it.was_cordoned)
    await pools.plane.apply(volume("late", old.metadata.name))
    await pools.plane.kubectl("patch", "pod/slow", '--patch={"metadata":{"finalizers":null}}')

    assert (await outcome(fleet))["failedCheck"]["reason"] == "LOCAL_VOLUMES"
    node = await pools.plane.get_json("node", old.metadata.name)
    assert not node["spec"].get("unschedulable")
    await fleet.api.call(RESUME, name=CLUSTER, destroy=True)
    assert (await outcome(fleet))["outcome"] == "REACHED"
    assert await has_versions(fleet, NEW)


@pytest.mark.full
async def test_new_sizes_and_disks_replace_machines_and_dev_grows_to_ha(fleet):
    pools = await cluster_with_pools(fleet, web=3)
    old, (address,) = await versions(fleet), fleet.gcp.endpoints()

    block = node_pools.on_gcp("e2-standard-2") | {"bootVolumeSize": 100}
    await pools.update("web", 3, 3, gcp=block, maxSurge=2, scaleDownAfterSeconds=0)
    assert not set(names(await pools.settled("web", 3))) & old.keys()

    masters = {"machineType": "e2-standard-4", "rootVolumeSize": 100}
    place = {"region": "europe-west1", "credentialsRef": {"name": "gcp"}}
    await ask(fleet, availabilityMode="HA", gcp=place | {"masterNodes": masters})
    assert (await outcome(fleet))["outcome"] == "REACHED"
    made = sorted((it.spec.instance_type, it.spec.disk_gib) for it in await fleet.machines(CLUSTER))
    assert made == [("e2-standard-2", 100)] * 3 + [("e2-standard-4", 100)] * 3
    assert {at: len(ids) for at, ids in fleet.gcp.endpoints().items()} == {address: 3}
    await nothing_is_left_over(fleet, fleet.gcp)
