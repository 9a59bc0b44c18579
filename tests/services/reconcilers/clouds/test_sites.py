"""Sites, from a cluster's first network to an empty account."""

import asyncio
import importlib

import pytest

from entities.clouds.cloud import CloudError
from entities.machines.machine import MachinePhase
from services.machines.life_cycle import resume
from services.reconcilers.clouds import inventory
from tests.support.api.operations import secret_input
from tests.support.gcp.fixtures import compute_error
from tests.support.simulated_nodes.cloud import REGIONS
from tests.support.timing import override_timing

pytestmark = pytest.mark.slow

UPDATE_SECRET = """mutation ($s: CloudProviderSecretIn!) {
  infra_updateProviderSecret(secret: $s) { id }
}"""


async def home_when(cloud, condition):
    async def probe():
        sites = await cloud.sites("shop")
        assert sites
        assert condition(sites[0]), str([each.message for each in sites[0].status.checks.values()])
        return sites[0]

    return await cloud.until(probe)


async def test_a_cluster_spans_two_clouds_and_leaves_nothing_in_either(simulated_fleet):
    cloud, home, away = simulated_fleet, "gcp", "aws"
    await cloud.create_cluster("shop", home, apiCIDRs=["127.0.0.1/32"], podCIDR="10.1.0.0/16")
    worker = await cloud.add_worker("shop", away)
    (founder,) = [each for each in await cloud.machines("shop") if each.founds_cluster]

    sites = {each.place.provider: each for each in await cloud.sites("shop")}
    assert (sites[home].cidr, sites[away].cidr) == ("10.0.0.0/16", "10.2.0.0/16")
    assert getattr(cloud, home).endpoints() == {founder.public_address: [founder.instance_id]}
    assert set(sites[home].firewall.api_sources) == {
        f"{address}/32" for address in ("127.0.0.1", founder.public_address, worker.public_address)
    }
    assert sites[away].firewall.api_sources == ()
    assert sites[away].firewall.kubelet_sources == (f"{founder.public_address}/32",)
    assert "instance" in {each.type for each in sites[home].resources}
    assert (worker.phase, worker.spec.place.region) == (MachinePhase.RUNNING, REGIONS[away])

    # A cluster that is being deleted needs no API server.
    await cloud.planes["shop"].stop_apiserver()
    with override_timing(load_balancer_removal=0):
        await cloud.delete_cluster("shop")
    assert cloud.aws.leftovers() == cloud.gcp.leftovers() == []


async def test_a_blocked_deletion_names_what_remains_and_outlasts_late_visibility(simulated_fleet):
    cloud = simulated_fleet
    cloud.joins = lambda machine: False
    cloud.aws.faults.invisible_for = 2
    with override_timing(cloud_visibility=600):
        # The cloud hides things for a number of reads, however long those take.
        await cloud.create_cluster("shop", wait=False)
        site = await home_when(cloud, lambda site: site.routed)
    ec2 = cloud.aws.client("ec2", region=REGIONS["aws"])
    subnet = next(iter(site.network.subnets.values()))
    stranger = await asyncio.to_thread(ec2.create_network_interface, SubnetId=subnet)
    interface = stranger["NetworkInterface"]["NetworkInterfaceId"]

    deletion = asyncio.ensure_future(cloud.delete_cluster("shop"))
    held = {"network-interface", "subnet", "route-table", "vpc"}
    site = await home_when(cloud, lambda site: {each.type for each in site.resources} == held)
    assert f"network-interface {interface} (" in site.status.checks["sweep"].message
    assert not deletion.done()

    await asyncio.to_thread(ec2.delete_network_interface, NetworkInterfaceId=interface)
    await deletion
    assert cloud.aws.leftovers() == []


async def test_a_site_that_failed_for_good_resumes_at_a_new_version(simulated_fleet):
    cloud = simulated_fleet
    cloud.joins = lambda machine: False
    await cloud.create_cluster("shop", "gcp", wait=False)
    await home_when(cloud, lambda site: site.routed)

    cloud.gcp.refuse("demo-project", compute_error(400, "invalid", "Not today"))
    (site,) = await cloud.sites("shop")
    await cloud.backend.store.transaction(lambda tx: resume(tx, site))
    await home_when(cloud, lambda site: site.status.checks["network"].reason == "INVALID")

    cloud.gcp.restore("demo-project")
    site = await home_when(cloud, lambda site: site.status.checks["instances"].status)
    assert site.status.checks["network"].reason == "INVALID"
    await cloud.backend.store.transaction(lambda tx: resume(tx, site))
    await home_when(cloud, lambda site: site.status.is_ready)


async def test_a_secret_that_now_leads_to_another_project_loses_no_machine(
    simulated_fleet, monkeypatch
):
    cloud = simulated_fleet
    cloud.joins = lambda machine: False
    await cloud.create_cluster("shop", "gcp", wait=False)
    before = await home_when(cloud, lambda site: site.routed)
    elsewhere = {"serviceAccountJSON": cloud.gcp.create_key("other-project")}
    list_instances = inventory._list_instances

    async def change_between_sign_in_and_listing(*args, **options):
        monkeypatch.setattr(inventory, "_list_instances", list_instances)
        await cloud.api.call(UPDATE_SECRET, s=secret_input("gcp", "gcp", gcp=elsewhere))
        await list_instances(*args, **options)

    monkeypatch.setattr(inventory, "_list_instances", change_between_sign_in_and_listing)
    site = await home_when(cloud, lambda site: site.status.checks["account"].error)
    assert "machines are in demo-project" in site.status.checks["account"].error
    assert [each.id for each in site.instances] == [each.id for each in before.instances]

    await cloud.api.call(
        UPDATE_SECRET, s=secret_input("gcp", "gcp", gcp={"serviceAccountJSON": cloud.gcp_key})
    )
    site = await home_when(cloud, lambda site: site.status.is_ready)
    assert site.routed == before.routed


async def test_no_machine_is_launched_in_the_project_that_a_secret_has_just_moved_to(
    simulated_fleet, monkeypatch
):
    # The package's own `launch` is the function.
    launch = importlib.import_module("services.reconcilers.machines.launch")
    cloud, request, refusals = simulated_fleet, launch._request, []
    elsewhere = {"serviceAccountJSON": cloud.gcp.create_key("other-project")}

    async def change_just_before_the_launch(*args):
        await cloud.api.call(UPDATE_SECRET, s=secret_input("gcp", "gcp", gcp=elsewhere))
        try:
            await request(*args)
        except CloudError as error:
            refusals.append(str(error))
            raise

    monkeypatch.setattr(launch, "_request", change_just_before_the_launch)
    await cloud.create_cluster("shop", "gcp", wait=False)

    assert "machines are in demo-project" in (await cloud.until(lambda: refusals))[0]
    assert "compute.instances.insert" not in cloud.gcp.faults.calls
