"""The stable address of a cluster with one control-plane machine."""

from collections.abc import Sequence

from adapters.aws.api import Api, pending
from adapters.aws.resources import firewall
from adapters.aws.resources.tags import (
    ADDRESS,
    Json,
    owned_by,
    tag_specifications,
    tags_for,
    tags_of,
)
from entities.clouds.cloud import Instance, InstanceState, Network, Owner

_CHOICE = "fleetgraph-address"


async def ensure(api: Api, owner: Owner, network: Network) -> None:
    """AWS may hold two addresses after a crash, but only one `api` group: its tag picks one."""
    groups = await firewall.find_group(api, network.id, "api")
    if groups:
        addresses = await api.describe("addresses", *owned_by(owner))
    else:
        addresses = await _allocate(api, owner)
    proposal = [{"Key": _CHOICE, "Value": one["AllocationId"]} for one in addresses[:1]]
    group = await firewall.ensure_api_group(api, owner, network, *proposal)
    network.details[ADDRESS] = tags_of(group).get(_CHOICE, "")
    network.endpoint = _chosen(addresses, network)["PublicIp"]
    for address in addresses:
        if address["AllocationId"] != network.details[ADDRESS]:
            await api.unless_missing("ec2", "release_address", AllocationId=address["AllocationId"])


async def _allocate(api: Api, owner: Owner) -> list[Json]:
    tags = tag_specifications(tags_for(owner, "api"), "elastic-ip")
    return await api.ensure(
        owner,
        "address",
        "api",
        lambda: api.describe("addresses", *owned_by(owner)),
        lambda: api.call("ec2", "allocate_address", Domain="vpc", TagSpecifications=tags),
    )


def _chosen(addresses: list[Json], network: Network) -> Json:
    for address in addresses:
        if address["AllocationId"] == network.details[ADDRESS]:
            return address
    raise pending(
        f"AWS to list the Elastic IP {network.details[ADDRESS]}; if it was released, the cluster "
        "must be created again"
    )


async def route(api: Api, owner: Owner, network: Network, instances: Sequence[Instance]) -> None:
    """Point the address at the machine that already has it, or else the first running one."""
    address = _chosen(await api.describe("addresses", *owned_by(owner)), network)
    if address.get("InstanceId") in {instance.id for instance in instances}:
        return
    running = [instance for instance in instances if instance.state is InstanceState.RUNNING]
    if running:
        await api.call(
            "ec2",
            "associate_address",
            AllocationId=address["AllocationId"],
            InstanceId=running[0].id,
            AllowReassociation=True,
        )
        return
    if association := address.get("AssociationId"):
        await api.unless_missing("ec2", "disassociate_address", AssociationId=association)
    if instances:
        raise pending(f"{instances[0].name} to run before it gets the cluster's address")
