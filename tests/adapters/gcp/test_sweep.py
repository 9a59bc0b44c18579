from dataclasses import replace

import pytest

from entities.clouds.cloud import CloudError, CloudFailure, Endpoint, NetworkPlan
from tests.support.gcp.clusters import (
    OWNER,
    PROJECT,
    REGION,
    ZONES,
    create,
    destroy,
    failure_of,
    network_for,
    new_site,
    plant,
)
from tests.support.gcp.store import link

pytestmark = pytest.mark.slow

REGIONAL = f"regions/{REGION}"


async def test_other_clusters_installations_and_regions_are_spared(simulated_gcp, site):
    sibling = replace(OWNER, cluster_id="cluster-2", cluster_name="blog")
    stranger = replace(OWNER, installation_id="installation-2", cluster_name="wiki")
    for owner in (sibling, stranger):
        await create(site, Endpoint.ADDRESS, owner=owner)
    await network_for(new_site(simulated_gcp, region="us-central1"), zones=("us-central1-a",))
    others = simulated_gcp.leftovers()
    await create(site, Endpoint.ADDRESS)
    listed = await site.resources(OWNER.installation_id, None)
    assert sorted(one.cluster_name for one in listed if one.type == "network") == ["blog", "shop"]
    await destroy(site)
    assert simulated_gcp.leftovers() == others


@pytest.mark.parametrize("operation_calls", [1, 9])
async def test_what_the_cluster_made_on_its_network_goes_too(simulated_gcp, site, operation_calls):
    elsewhere = link(f"projects/{PROJECT}/global/networks/default")
    plant(simulated_gcp, "global/firewalls/ssh", network=elsewhere)
    plant(simulated_gcp, f"{REGIONAL}/targetPools/empty")
    others = simulated_gcp.leftovers()
    _, [instance] = await create(site, Endpoint.ADDRESS)
    node = simulated_gcp.instance(instance.id)
    ours = node["networkInterfaces"][0]["network"]
    plant(simulated_gcp, "global/firewalls/k8s-fw", network=ours, description='{"a": 1}')
    plant(simulated_gcp, "global/routes/pods", network=ours)
    pool = plant(simulated_gcp, f"{REGIONAL}/targetPools/web", instances=[node["selfLink"]])
    plant(simulated_gcp, f"{REGIONAL}/forwardingRules/web", target=pool)
    group = plant(simulated_gcp, f"zones/{ZONES[0]}/instanceGroups/k8s-ig", network=ours)
    service = plant(simulated_gcp, f"{REGIONAL}/backendServices/db", backends=[{"group": group}])
    plant(simulated_gcp, f"{REGIONAL}/forwardingRules/db", network=ours, backendService=service)
    simulated_gcp.operation_calls = operation_calls
    await destroy(site)
    assert simulated_gcp.leftovers() == others


async def test_somebody_elses_machine_is_named_and_never_deleted(simulated_gcp, site):
    _, [instance] = await create(site, Endpoint.ADDRESS)
    interface = simulated_gcp.instance(instance.id)["networkInterfaces"][0] | {"accessConfigs": []}
    bastion = f"zones/{ZONES[0]}/instances/bastion"
    plant(simulated_gcp, bastion, networkInterfaces=[interface], status="TERMINATED")
    remaining = {one.type: one.blocked_by for one in await site.sweep(OWNER)}
    assert remaining.keys() == {"subnet", "network"}
    assert "instances/bastion" in remaining["subnet"]
    simulated_gcp.store.remove(f"projects/{PROJECT}/{bastion}")
    assert await site.sweep(OWNER) == simulated_gcp.leftovers() == []


async def test_one_refusal_does_not_keep_the_machines_running(simulated_gcp, site):
    await create(site, Endpoint.LOAD_BALANCER)
    simulated_gcp.deny(PROJECT, "compute.forwardingRules.delete")
    remaining = {one.type: one.blocked_by for one in await site.sweep(OWNER)}
    assert "compute.forwardingRules.delete" in remaining["forwarding-rule"]
    assert simulated_gcp.instances() == []


@pytest.mark.parametrize("passes", range(1, 14, 2))
async def test_what_is_too_new_to_be_listed_is_not_left_behind(simulated_gcp, site, passes):
    simulated_gcp.faults.invisible_for = 3
    plan = NetworkPlan("10.20.0.0/16", ZONES, Endpoint.LOAD_BALANCER)
    for _ in range(passes):
        with pytest.raises(CloudError):
            await site.ensure_network(OWNER, plan)
    await destroy(site)
    assert simulated_gcp.leftovers() == []


async def test_a_namesake_is_neither_adopted_nor_deleted(simulated_gcp, site):
    name = (await network_for(site)).id
    await destroy(site)
    plant(simulated_gcp, f"global/networks/{name}")
    assert (await failure_of(network_for, site))[0] is CloudFailure.INVALID
    assert await site.sweep(OWNER) == []
    assert simulated_gcp.leftovers() == [f"projects/{PROJECT}/global/networks/{name}"]
