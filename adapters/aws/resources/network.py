"""A cluster's VPC, with a public subnet in each zone."""

from ipaddress import IPv4Network

from adapters.aws.api import Api, pending
from adapters.aws.refusals import Refusal
from adapters.aws.resources import elastic_ip, firewall, load_balancer
from adapters.aws.resources.inventory import inventory
from adapters.aws.resources.sweep import delete_all
from adapters.aws.resources.tags import (
    NAME,
    Json,
    digest,
    tag_specifications,
    tags_for,
    tags_of,
    where,
)
from entities.clouds.cloud import Endpoint, Network, NetworkPlan, Owner, invalid

_ANYWHERE = "0.0.0.0/0"
_SUBNET_BITS = 4


async def ensure_network(api: Api, owner: Owner, plan: NetworkPlan) -> Network:
    blocks = _subnet_ranges(plan)
    vpc_id = await _ensure_vpc(api, owner, plan.cidr)
    subnets = await _ensure_subnets(api, owner, vpc_id, plan.zones, blocks)
    await _ensure_routes(api, owner, vpc_id, subnets, await _ensure_gateway(api, owner, vpc_id))
    network = Network(id=vpc_id, subnets=subnets, details={})
    if plan.endpoint is Endpoint.ADDRESS:
        await elastic_ip.ensure(api, owner, network)
    elif plan.endpoint is Endpoint.LOAD_BALANCER:
        await firewall.ensure_api_group(api, owner, network)
    await firewall.ensure_node_group(api, owner, network, plan.endpoint)
    if plan.endpoint is Endpoint.LOAD_BALANCER:
        await load_balancer.ensure(api, owner, network)
    return network


def _subnet_ranges(plan: NetworkPlan) -> list[IPv4Network]:
    try:
        return list(IPv4Network(plan.cidr).subnets(_SUBNET_BITS))
    except ValueError:
        raise invalid("the machines' network must be an IPv4 /16, such as 10.0.0.0/16") from None


async def _ensure_vpc(api: Api, owner: Owner, cidr: str) -> str:
    vpcs = await api.ensure_ec2(owner, "vpc", "network", CidrBlock=cidr)
    vpc = vpcs[0] if len(vpcs) == 1 else await _keep_one_vpc(api, owner)
    if vpc["State"] != "available":
        raise pending("the VPC to become available")
    return str(vpc["VpcId"])


async def _keep_one_vpc(api: Api, owner: Owner) -> Json:
    """Keep the VPC that has machines, or else the most complete one."""
    everything = await inventory(api, owner.installation_id, owner.cluster_id)

    def progress(vpc_id: str) -> tuple[int, int, str]:
        kinds = [found.kind for found in everything if found.vpc_id == vpc_id]
        return kinds.count("instance"), len(kinds), vpc_id

    vpcs = {found.id: found.raw for found in everything if found.kind == "vpc"}
    if not vpcs:
        raise pending("AWS to list the VPC")
    kept = max(vpcs, key=progress)
    spare = [found for found in everything if found.vpc_id in vpcs.keys() - {kept}]
    if any(found.kind == "instance" for found in spare):
        raise invalid(f"the cluster has machines in several VPCs; terminate those outside {kept}")
    if await delete_all(api, spare):
        raise pending("a duplicate VPC to be deleted")
    return vpcs[kept]


async def _ensure_subnets(
    api: Api, owner: Owner, vpc_id: str, zones: tuple[str, ...], blocks: list[IPv4Network]
) -> dict[str, str]:
    listed = await api.describe("subnets", where("vpc-id", vpc_id))
    for zone in zones:
        if zone not in _by_zone(listed):
            await api.call(
                "ec2",
                "create_subnet",
                VpcId=vpc_id,
                AvailabilityZone=zone,
                CidrBlock=str(_first_free(blocks, listed)),
                TagSpecifications=tag_specifications(tags_for(owner, zone), "subnet"),
            )
            listed = await api.describe("subnets", where("vpc-id", vpc_id))
        if _by_zone(listed).get(zone, {}).get("State") != "available":
            raise pending(f"the subnet in {zone} to become available")
    return {zone: subnet["SubnetId"] for zone, subnet in sorted(_by_zone(listed).items())}


def _by_zone(subnets: list[Json]) -> dict[str, Json]:
    return {subnet["AvailabilityZone"]: subnet for subnet in subnets if NAME in tags_of(subnet)}


def _first_free(blocks: list[IPv4Network], subnets: list[Json]) -> IPv4Network:
    """A subnet that is not listed yet holds just this block, so AWS refuses to make a second."""
    taken = [IPv4Network(subnet["CidrBlock"]) for subnet in subnets if "CidrBlock" in subnet]
    for block in blocks:
        if not any(map(block.overlaps, taken)):
            return block
    raise invalid("the VPC has no room for a subnet; use fewer zones")


async def _ensure_gateway(api: Api, owner: Owner, vpc_id: str) -> str:
    gateways = await api.ensure_ec2(owner, "internet-gateway", "gateway")
    attached = {
        attachment["VpcId"]: gateway["InternetGatewayId"]
        for gateway in gateways
        for attachment in gateway.get("Attachments", [])
    }
    spare = sorted({gateway["InternetGatewayId"] for gateway in gateways} - {*attached.values()})
    if vpc_id not in attached:
        if not spare:
            raise pending("AWS to list the internet gateway's VPC")
        attached[vpc_id] = spare.pop()
        await _attach(api, attached[vpc_id], vpc_id)
    for gateway_id in spare:
        await api.unless_missing("ec2", "delete_internet_gateway", InternetGatewayId=gateway_id)
    return str(attached[vpc_id])


async def _attach(api: Api, gateway_id: str, vpc_id: str) -> None:
    try:
        await api.call("ec2", "attach_internet_gateway", InternetGatewayId=gateway_id, VpcId=vpc_id)
    except Refusal as refused:
        # This is how AWS says that the VPC has a gateway already.
        if refused.code == "InvalidParameterValue":
            raise pending("AWS to list the VPC's internet gateway") from None
        raise


async def _ensure_routes(
    api: Api, owner: Owner, vpc_id: str, subnets: dict[str, str], gateway_id: str
) -> None:
    in_vpc, token = where("vpc-id", vpc_id), digest(vpc_id, "routes")
    tables = await api.ensure_ec2(
        owner, "route-table", "routes", in_vpc, VpcId=vpc_id, ClientToken=token
    )
    table, table_id = tables[0], tables[0]["RouteTableId"]
    if _ANYWHERE not in {route.get("DestinationCidrBlock") for route in table["Routes"]}:
        await api.call(
            "ec2",
            "create_route",
            RouteTableId=table_id,
            DestinationCidrBlock=_ANYWHERE,
            GatewayId=gateway_id,
        )
    routed = {association.get("SubnetId") for association in table.get("Associations", [])}
    for subnet_id in sorted(set(subnets.values()) - routed):
        await api.call("ec2", "associate_route_table", RouteTableId=table_id, SubnetId=subnet_id)
