"""A cluster's network in one region, with the address of its API server."""

from collections.abc import Sequence

from adapters.gcp.references import ADDRESSES, NETWORKS, SUBNETWORKS, Reference
from adapters.gcp.refusals import pending
from adapters.gcp.region import RegionApi, together
from adapters.gcp.resources.firewall import open_network
from adapters.gcp.resources.load_balancer import ensure_load_balancer
from adapters.gcp.resources.machines import PUBLIC_ACCESS, instance_reference, owned_instances
from adapters.gcp.resources.ownership import control_plane_tag
from entities.base import Document
from entities.clouds.cloud import Endpoint, Instance, Network, NetworkPlan, Owner, invalid


async def ensure_network(api: RegionApi, owner: Owner, plan: NetworkPlan) -> Network:
    await api.require_zones(plan.zones)
    network, subnet = api.own(NETWORKS, owner), api.own(SUBNETWORKS, owner)
    await api.ensure(owner, network, {"autoCreateSubnetworks": False})
    _, address = await together(
        _ensure_subnet(api, owner, plan.cidr), _ensure_endpoint(api, owner, plan.endpoint)
    )
    return Network(
        id=network.name,
        # A subnet spans its region.
        subnets=dict.fromkeys(plan.zones, subnet.name),
        endpoint=address,
        details={"endpoint": plan.endpoint.value},
    )


async def _ensure_subnet(api: RegionApi, owner: Owner, cidr: str) -> None:
    body = {"network": api.own(NETWORKS, owner).link, "ipCidrRange": cidr}
    subnet = await api.ensure(owner, api.own(SUBNETWORKS, owner), body)
    await open_network(api, owner, subnet["ipCidrRange"])


async def _ensure_endpoint(api: RegionApi, owner: Owner, endpoint: Endpoint) -> str | None:
    if endpoint is Endpoint.NONE:
        return None
    target = api.own(ADDRESSES, owner, "api")
    reserved = await api.ensure(owner, target, {"addressType": "EXTERNAL"})
    address: str | None = reserved.get("address")
    if not address:
        raise pending(f"{target} is being reserved")
    await api.label(owner, target, reserved)
    if endpoint is Endpoint.LOAD_BALANCER:
        # A single machine has it, if the control plane is growing from that.
        if not any("/forwardingRules/" in user for user in reserved.get("users", ())):
            await assign_address(api, owner, address, [])
        await ensure_load_balancer(api, owner, address)
    return address


async def assign_address(
    api: RegionApi, owner: Owner, address: str, instances: Sequence[Instance]
) -> None:
    """Move the reserved address to one machine. Each has room for one public address."""
    if len(instances) > 1:
        raise invalid("a static address leads to one machine; several need a load balancer")
    chosen = instance_reference(api, instances[0]) if instances else None
    machines = await owned_instances(api, owner)
    if chosen and chosen not in machines:
        raise pending(f"{chosen} is not visible yet")
    tag = control_plane_tag(owner, api.region)
    for target, machine in machines.items():
        access = _access(machine)
        holds_it = access is not None and access.get("natIP") == address
        # An interrupted move leaves a machine with no way out to the internet.
        is_cut_off = access is None and tag in machine.get("tags", {}).get("items", [])
        if target != chosen and (holds_it or is_cut_off):
            await _replace_access(api, target, machine, {})
    if chosen and (_access(machines[chosen]) or {}).get("natIP") != address:
        await _replace_access(api, chosen, machines[chosen], {"natIP": address})


def _access(machine: Document) -> Document | None:
    return next(iter(machine["networkInterfaces"][0].get("accessConfigs", [])), None)


async def _replace_access(
    api: RegionApi, target: Reference, machine: Document, address: Document
) -> None:
    interface = machine["networkInterfaces"][0]["name"]
    if access := _access(machine):
        await api.change(
            target,
            "deleteAccessConfig",
            None,
            networkInterface=interface,
            accessConfig=access["name"],
        )
    await api.change(target, "addAccessConfig", PUBLIC_ACCESS | address, networkInterface=interface)
