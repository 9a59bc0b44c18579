"""Driving an AWS site the way a reconciler does."""

from dataclasses import replace

from entities.clouds.cloud import (
    CloudError,
    CloudFailure,
    Endpoint,
    Firewall,
    MachinePlan,
    NetworkPlan,
    Owner,
)

REGION = "eu-west-1"
ZONES = ("eu-west-1a", "eu-west-1b")
OWNER = Owner("installation-1", "acme", "cluster-1", "shop")
FIREWALL = Firewall(api_sources=("203.0.113.0/24",), kubelet_sources=("198.51.100.7/32",))
_MOST_TRIES = 200


async def settled(step):
    """Repeat a step for as long as the cloud only asks for patience."""
    for _ in range(_MOST_TRIES):
        try:
            return await step()
        except CloudError as error:
            if error.failure not in (CloudFailure.PENDING, CloudFailure.TRANSIENT):
                raise
            last = error
    raise AssertionError(f"never settled: {last}")


def network_plan(endpoint=Endpoint.NONE, zones=ZONES):
    return NetworkPlan("10.20.0.0/16", zones, endpoint)


async def make_network(site, endpoint=Endpoint.NONE, zones=ZONES, owner=OWNER):
    return await settled(lambda: site.ensure_network(owner, network_plan(endpoint, zones)))


async def machine_plan(site, name="shop-cp-1", **changes):
    image = await site.image(None, "amd64")
    plan = MachinePlan(name, True, ZONES[0], "t3.medium", image, False, 30, "gp3", "#cloud-config")
    return replace(plan, **changes)


async def create_once(site, endpoint, owner=OWNER, zones=ZONES):
    """One pass over every step of a cluster with one machine."""
    network = await site.ensure_network(owner, network_plan(endpoint, zones))
    instance = await site.launch(owner, network, await machine_plan(site))
    await site.give_secret(owner, instance, "join")
    await site.route_endpoint(owner, network, [instance])
    await site.set_firewall(owner, network, FIREWALL)
    return network, instance


async def create(site, endpoint, owner=OWNER):
    return await settled(lambda: create_once(site, endpoint, owner))


async def sweep_once(site, owner=OWNER):
    if remaining := await site.sweep(owner):
        raise CloudError(CloudFailure.PENDING, str(remaining))


async def delete(site, owner=OWNER):
    await settled(lambda: sweep_once(site, owner))


def kinds(leftovers):
    return sorted(leftover.partition(" ")[0] for leftover in leftovers)
