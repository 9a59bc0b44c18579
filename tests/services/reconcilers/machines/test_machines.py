"""Workers of one running cluster on AWS, from launch to removal, and the sites that hold them."""

import asyncio
import json

import pytest

from entities.clouds.cloud import MachinePlan
from entities.clouds.site import SITES
from entities.kubernetes.scheduling import Taint
from entities.machines.machine import MachinePhase
from services.machines.life_cycle import respec_machine, resume
from tests.support.aws.clusters import settled
from tests.support.restores import ADOPT, REMOVE, unrecorded
from tests.support.simulated_nodes.cloud import REGIONS, SimulatedFleet
from tests.support.timing import override_timing

pytestmark = pytest.mark.slow

MACHINES = """query ($search: SearchMachines) {
  infra_listMachines(clusterName: "shop", search: $search, pagination: {}) { edges { node {
    metadata { name } phase consoleTail status { checks }
    node { role provider region zone instanceId instanceType machine { instanceId } }
  } } }
}"""


@pytest.fixture(scope="module")
async def shop(mongo_url, tmp_path_factory):
    async with SimulatedFleet(mongo_url, tmp_path_factory.mktemp("shop")) as cloud:
        await cloud.create_cluster("shop")
        yield cloud


@pytest.fixture
async def cloud(shop):
    yield shop
    shop.joins, shop.unready = lambda machine: True, set()
    for machine in await shop.machines("shop"):
        if not machine.is_control_plane:
            await shop.remove(machine)


@pytest.fixture
def plane(cloud):
    return cloud.planes["shop"]


def named(machine):
    return {"text": {"matchType": "exact", "exact": machine.metadata.name}}


def has_reason(check, reason):
    return lambda it: check in it.status.checks and it.status.checks[check].reason == reason


def instance_ids(simulated):
    return {each.id for each in simulated.instances()}


async def join_secrets(cloud, plane):
    """The tokens in the cluster, and the secrets in the cloud."""
    secrets = await plane.get_json("secrets", "--namespace=kube-system")
    parameters = [each for each in cloud.aws.leftovers() if "/fleetgraph/" in each]
    return len(secrets["items"]), len(parameters)


async def listings(cloud, count):
    """Wait until AWS was asked for its instances this many more times."""
    calls = cloud.aws.faults.calls
    wanted = calls.count("DescribeInstances") + count
    await cloud.until(lambda: calls.count("DescribeInstances") >= wanted)


def pod(name, node, **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}, **metadata},
        "spec": {"nodeName": node, "containers": [{"name": "main", "image": "none"}]},
    }


async def guarded_pod(cloud, plane, name, machine):
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": f"keep-{name}"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": name}}},
    }
    await plane.apply(pod(name, machine.metadata.name), budget)
    await plane.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=120s")


async def test_a_worker_joins_with_secrets_that_are_then_withdrawn(cloud, plane):
    cloud.joins = lambda machine: False
    worker = await cloud.add_worker("shop", wait=False)
    await cloud.machine_when(worker, lambda it: it.secret_given_at)
    assert await join_secrets(cloud, plane) == (1, 1)

    cloud.joins = lambda machine: True
    worker = await cloud.machine_when(worker, lambda it: it.status.is_ready)
    assert await join_secrets(cloud, plane) == (0, 0)
    node = await plane.get_json("node", worker.metadata.name)
    assert node["spec"]["providerID"] == f"aws:///eu-west-1b/{worker.instance_id}"

    async def shown():
        (found,) = await cloud.api.nodes(MACHINES, search=named(worker))
        assert found["node"] == {
            "role": "worker",
            "provider": "aws",
            "region": "eu-west-1",
            "zone": "eu-west-1b",
            "instanceId": worker.instance_id,
            "instanceType": "t3.medium",
            "machine": {"instanceId": worker.instance_id},
        }
        return True

    await cloud.until(shown)


async def test_labels_and_taints_are_kept_current_and_other_peoples_stay(cloud, plane):
    taint = Taint(key="batch", value="yes", effect="NoSchedule")
    worker = await cloud.add_worker("shop", node_labels={"old": "1"}, node_taints=[taint])
    name = worker.metadata.name
    await plane.kubectl("taint", "node", name, "theirs:NoSchedule")
    taints = [Taint(key="gpu", effect="NoExecute")]
    await cloud.backend.store.transaction(
        lambda tx: respec_machine(tx, worker, {"new": "2"}, taints)
    )
    await cloud.machine_when(worker, lambda it: it.sync_status.record_version == 2)
    await plane.kubectl("label", "node", name, "theirs=3", "new=drifted", "--overwrite")

    async def current():
        node = await plane.get_json("node", name)
        plain = {k: v for k, v in node["metadata"]["labels"].items() if "/" not in k}
        assert plain == {"new": "2", "theirs": "3"}
        assert {each["key"] for each in node["spec"]["taints"]} == {"gpu", "theirs"}
        return True

    await cloud.until(current)


async def test_a_lost_answer_and_a_full_zone_add_no_machine(cloud, monkeypatch):
    faults, before = cloud.aws.faults, instance_ids(cloud.aws)
    faults.zones_without_capacity = {"eu-west-1b"}
    worker = await cloud.add_worker("shop", wait=False)
    await cloud.machine_when(worker, has_reason("instance", "CAPACITY"))

    faults.after_call, faults.invisible_for = lambda call: call == "RunInstances", 2
    faults.zones_without_capacity = set()
    try:
        with override_timing(cloud_visibility=600):
            # The cloud hides things for a number of reads, however long those take.
            worker = await cloud.in_phase(worker, MachinePhase.RUNNING)
    finally:
        faults.after_call, faults.invisible_for = None, 0
    assert instance_ids(cloud.aws) - before == {worker.instance_id}


async def test_a_request_that_the_cloud_will_never_accept_fails_the_machine(cloud):
    worker = await cloud.add_worker("shop", image="ami-0123456789abcdef0", wait=False)
    worker = await cloud.in_phase(worker, MachinePhase.FAILED)
    assert "ami-0123456789abcdef0" in worker.status.checks["instance"].error


async def test_a_machine_that_does_not_join_shows_members_its_console(cloud, plane):
    cloud.joins = lambda machine: False
    worker = await cloud.add_worker("shop", wait=False)
    worker = await cloud.machine_when(worker, lambda it: it.secret_given_at)
    cloud.aws.consoles[worker.instance_id] = "early\n" * 500 + "no route to the installer\r\n"
    with override_timing(machine_join=0):
        await cloud.in_phase(worker, MachinePhase.FAILED)

    failed = {"phase": {"matchType": "exact", "exact": "Failed"}}
    (for_member,) = await cloud.api.nodes(MACHINES, search=failed)
    (for_viewer,) = await (await cloud.api.with_role("viewer")).nodes(MACHINES, search=failed)
    assert for_member["consoleTail"] == "early\n" * 59 + "no route to the installer"
    assert for_viewer["status"]["checks"]["join"]["reason"] == "JOIN_TIMEOUT"
    assert "installer" not in json.dumps(for_viewer)
    assert await join_secrets(cloud, plane) == (0, 0)

    cloud.joins = lambda machine: True
    await cloud.backend.store.transaction(lambda tx: resume(tx, worker))
    resumed = await cloud.in_phase(worker, MachinePhase.RUNNING)
    assert (resumed.instance_id, resumed.console_tail) == (worker.instance_id, None)


async def test_a_drain_waits_for_the_budget_that_it_names(cloud, plane):
    worker = await cloud.add_worker("shop")
    name = worker.metadata.name
    await guarded_pod(cloud, plane, "web", worker)
    mirror = {"kubernetes.io/config.mirror": "1"}
    await plane.apply(pod("free", name), pod("static", name, annotations=mirror))
    await cloud.remove(worker, wait=False)

    worker = await cloud.machine_when(worker, has_reason("drain", "DISRUPTION_BUDGET"))
    assert "default/keep-web" in worker.status.checks["drain"].error
    assert (await plane.get_json("node", name))["spec"]["unschedulable"]
    await plane.kubectl("wait", "--for=delete", "pod/free", "--timeout=120s")
    pods = (await plane.get_json("pods"))["items"]
    assert {each["metadata"]["name"] for each in pods} == {"web", "static"}
    assert worker.instance_id in instance_ids(cloud.aws)

    await plane.kubectl("delete", "poddisruptionbudget", "keep-web")
    await cloud.gone(worker)
    assert worker.instance_id not in instance_ids(cloud.aws)
    assert name not in await plane.kubectl("get", "nodes")


async def test_a_vanished_machine_is_lost_and_its_pods_hold_nothing_up(cloud, plane):
    worker = await cloud.add_worker("shop")
    await guarded_pod(cloud, plane, "db", worker)
    cloud.aws.vanish(worker.instance_id)
    await cloud.in_phase(worker, MachinePhase.LOST)

    await cloud.remove(worker)
    assert worker.metadata.name not in await plane.kubectl("get", "nodes")


async def test_an_unready_node_is_lost_only_while_most_others_are_ready(cloud, timing):
    one, other = await asyncio.gather(cloud.add_worker("shop"), cloud.add_worker("shop"))
    cloud.unready = {one.metadata.name, other.metadata.name}
    for worker in (one, other):
        await cloud.machine_when(worker, has_reason("node", "NOT_READY"))
    timing(node_lost=0)
    for worker in (one, other):
        await cloud.machine_when(worker, lambda it: "It is kept" in it.status.checks["node"].error)

    cloud.unready = {one.metadata.name}
    await cloud.in_phase(one, MachinePhase.LOST)
    await cloud.machine_when(other, lambda it: it.status.is_ready)
    timing(node_unresponsive=0)


async def test_nothing_is_lost_because_the_cluster_or_the_cloud_is_silent(cloud, plane):
    worker = await cloud.add_worker("shop")
    cloud.unready = {worker.metadata.name}
    await cloud.machine_when(worker, has_reason("node", "NOT_READY"))
    await plane.stop_apiserver()
    cloud.aws.faults.throttled = 10**6
    try:
        await cloud.machine_when(worker, has_reason("node", "CONNECTION"))

        async def listing_fails():
            return has_reason("instances", "TRANSIENT")((await cloud.sites("shop"))[0])

        with override_timing(node_lost=0):
            await cloud.until(listing_fails)
            await listings(cloud, 3)
            assert {each.phase for each in await cloud.machines("shop")} == {MachinePhase.RUNNING}
    finally:
        cloud.aws.faults.throttled, cloud.unready = 0, set()
        await plane.start_apiserver()
    await cloud.machine_when(worker, lambda it: it.status.is_ready)


async def test_an_instance_that_no_machine_names_is_kept_until_it_is_removed(cloud):
    cluster, (site,) = await cloud.cluster("shop"), await cloud.sites("shop")
    aws = await cloud.backend.cloud_sites.open(site.account_name, site.place)
    image = await aws.image(None, "amd64")
    plan = MachinePlan("stray", False, site.zones[0], "t3.medium", image, False, 30, "gp3", "#")
    owner = cluster.owner(cloud.backend.cloud_sites.clouds.installation_id)
    before = instance_ids(cloud.aws)
    stray = await settled(lambda: aws.launch(owner, site.network, plan))

    await listings(cloud, 3)
    assert instance_ids(cloud.aws) == {*before, stray.id}

    await cloud.until(lambda: unrecorded(cloud.api))
    assert (await cloud.api.refusal(ADOPT, name="stray"))["code"] == "CONFLICT"
    await cloud.api.call(REMOVE, name="stray")
    await cloud.until(lambda: instance_ids(cloud.aws) == before)


async def test_a_settled_site_only_lists_its_instances_and_writes_nothing(cloud):
    sites = cloud.backend.store.records(SITES, cloud.api.account)

    async def is_quiet():
        before, mark = await sites.documents({}, ["revision"]), len(cloud.aws.faults.calls)
        await listings(cloud, 3)
        assert set(cloud.aws.faults.calls[mark:]) == {"DescribeInstances"}
        return await sites.documents({}, ["revision"]) == before

    await cloud.until(is_quiet)


async def test_a_second_secret_for_the_same_account_shares_the_network(cloud):
    await cloud.add_secret("twin", "aws")
    before = cloud.aws.faults.calls.count("CreateVpc")
    worker = await cloud.add_worker("shop", secret="twin")
    home, twin = sorted(await cloud.sites("shop"), key=lambda each: each.id)
    assert (twin.shares, twin.network.id) == (home.place, home.network.id)
    assert cloud.aws.faults.calls.count("CreateVpc") == before

    await cloud.remove(worker)
    await cloud.until(lambda: only_site_is(cloud, home))
    assert any(home.network.id in each for each in cloud.aws.leftovers())
    assert [each.phase for each in await cloud.machines("shop")] == [MachinePhase.RUNNING]


async def test_a_site_goes_with_its_last_machine(cloud, plane):
    (home,) = await cloud.sites("shop")
    worker = await cloud.add_worker("shop", "gcp")
    node = await plane.get_json("node", worker.metadata.name)
    zone = f"{REGIONS['gcp']}-b"
    assert node["spec"]["providerID"] == f"gce://demo-project/{zone}/{worker.metadata.name}"

    await cloud.remove(worker)
    await cloud.until(lambda: only_site_is(cloud, home))
    assert cloud.gcp.leftovers() == []


async def only_site_is(cloud, site):
    return [each.id for each in await cloud.sites("shop")] == [site.id]
