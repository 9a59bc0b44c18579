"""Drives a GCP site as a reconciler would: each step is repeated until it is no longer pending."""

from dataclasses import replace
from ipaddress import ip_network

import pytest

from adapters.gcp import GcpCloud
from entities.clouds.cloud import (
    CloudError,
    CloudFailure,
    Endpoint,
    Firewall,
    MachinePlan,
    NetworkPlan,
    Owner,
)
from entities.clouds.gcp_key import parse_gcp_key
from entities.egress import EgressPolicy

PROJECT = "demo-project"
REGION = "europe-west1"
ZONES = ("europe-west1-b", "europe-west1-c", "europe-west1-d")
OWNER = Owner("installation-1", "acme", "cluster-1", "shop")
OFFICE = Firewall(api_sources=("192.0.2.0/24",), kubelet_sources=("198.51.100.7/32",))
UBUNTU = "projects/ubuntu-os-cloud/global/images/ubuntu-2404-noble-amd64-v20260115"
_PLAN = MachinePlan("", True, ZONES[0], "e2-medium", UBUNTU, False, 50, "pd-ssd", "#cloud-config\n")
_PASSES = 200


def new_cloud(simulated):
    return GcpCloud(simulated.url, EgressPolicy(allow_only=(ip_network("127.0.0.0/8"),)))


def new_site(simulated, key_json=None, region=REGION):
    return new_cloud(simulated).site(parse_gcp_key(key_json or simulated.create_key()), region)


def machine(name="shop-1", **changes):
    return replace(_PLAN, name=name, **changes)


async def settled(step, *arguments):
    for _ in range(_PASSES):
        try:
            return await step(*arguments)
        except CloudError as error:
            if error.failure is not CloudFailure.PENDING:
                raise
    pytest.fail(f"{step.__name__} stays pending")


async def failure_of(step, *arguments):
    with pytest.raises(CloudError) as raised:
        await settled(step, *arguments)
    return raised.value.failure, str(raised.value)


async def network_for(site, endpoint=Endpoint.NONE, owner=OWNER, zones=ZONES):
    return await settled(site.ensure_network, owner, NetworkPlan("10.20.0.0/16", zones, endpoint))


async def create(site, endpoint, machines=1, owner=OWNER):
    network = await network_for(site, endpoint, owner)
    await settled(site.set_firewall, owner, network, OFFICE)
    instances = []
    for number, zone in enumerate(ZONES[:machines]):
        plan = machine(f"{owner.cluster_name}-{number}", zone=zone)
        instances.append(await settled(site.launch, owner, network, plan))
        await settled(site.give_secret, owner, instances[-1], "hunter2")
        await settled(site.route_endpoint, owner, network, instances)
        await settled(site.withdraw_secret, owner, instances[-1])
    return network, instances


async def destroy(site, owner=OWNER):
    for _ in range(_PASSES):
        if not (remaining := await site.sweep(owner)):
            return
    pytest.fail(f"the sweep leaves {remaining}")


def plant(simulated, path, **fields):
    """The link of a new resource that somebody else made in the project."""
    return simulated.store.add(f"projects/{PROJECT}/{path}", fields)["selfLink"]
