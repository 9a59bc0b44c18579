"""A cluster's network in one region, with the address of its API server."""

from adapters.gcp.references import ADDRESSES, NETWORKS, SUBNETWORKS
from adapters.gcp.refusals import pending
from adapters.gcp.region import RegionApi, together
from adapters.gcp.resources.firewall import open_network
from adapters.gcp.resources.load_balancer import ensure_load_balancer
from entities.clouds.cloud import Endpoint, Network, NetworkPlan, Owner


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
        await ensure_load_balancer(api, owner, address)
    return address
