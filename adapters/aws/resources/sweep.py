"""Deleting a cluster's resources, dependants first, and naming what is in the way."""

from contextlib import suppress

from adapters.aws.api import Api
from adapters.aws.refusals import Refusal
from adapters.aws.resources.firewall import change_rules, rules_of
from adapters.aws.resources.inventory import Found, inventory
from adapters.aws.resources.tags import ACCOUNT, CLUSTER, CLUSTER_ID, INSTALLATION, NAME
from entities.clouds.cloud import CloudFailure, CloudResource, Owner

# In the order of deletion: the service, the method and the parameter that takes the id.
_DELETIONS = {
    "instance": ("ec2", "terminate_instances", "InstanceIds"),
    "parameter": ("ssm", "delete_parameter", "Name"),
    "load-balancer": ("elbv2", "delete_load_balancer", "LoadBalancerArn"),
    "classic-load-balancer": ("elb", "delete_load_balancer", "LoadBalancerName"),
    "target-group": ("elbv2", "delete_target_group", "TargetGroupArn"),
    "address": ("ec2", "release_address", "AllocationId"),
    "volume": ("ec2", "delete_volume", "VolumeId"),
    "network-interface": ("ec2", "delete_network_interface", "NetworkInterfaceId"),
    "security-group": ("ec2", "delete_security_group", "GroupId"),
    "subnet": ("ec2", "delete_subnet", "SubnetId"),
    "route-table": ("ec2", "delete_route_table", "RouteTableId"),
    "internet-gateway": ("ec2", "delete_internet_gateway", "InternetGatewayId"),
    "vpc": ("ec2", "delete_vpc", "VpcId"),
    "instance-profile": ("iam", "delete_instance_profile", "InstanceProfileName"),
    "role": ("iam", "delete_role", "RoleName"),
}
_ORDER = list(_DELETIONS)
_IN_USE = "it is still in use"
_UNDER_WAY = "AWS is still deleting it"
_MOST_NAMED = 5


async def resources(api: Api, installation_id: str, cluster_id: str | None) -> list[CloudResource]:
    return [
        _resource(api, one.kind, one.id, _owner(one))
        for one in await inventory(api, installation_id, cluster_id)
    ]


async def sweep(api: Api, owner: Owner) -> list[CloudResource]:
    remaining = await _list_remaining(api, owner)
    reasons = await delete_all(api, remaining)
    if remaining:
        remaining = await _list_remaining(api, owner)
    return [
        *(
            _resource(api, one.kind, one.id, owner, _explain(one, reasons.get(one.id), remaining))
            for one in remaining
        ),
        *(
            _resource(api, kind, name, owner, "it was just created and AWS does not list it yet")
            for kind, name in api.unseen.of(owner)
        ),
    ]


async def _list_remaining(api: Api, owner: Owner) -> list[Found]:
    found = await inventory(api, owner.installation_id, owner.cluster_id, for_sweep=True)
    for one in found:
        api.unseen.forget(owner, one.kind, one.tags.get(NAME, ""))
    return [one for one in found if not one.has_ended]


async def delete_all(api: Api, everything: list[Found]) -> dict[str, str]:
    """Returns, by id, why each remaining resource could not be deleted."""
    reasons = {}
    # Groups that name each other cannot be deleted in any order.
    groups = [one for one in everything if one.kind == "security-group"]
    steps = [(_unlink, group) for group in groups]
    steps += [(_delete, one) for one in sorted(everything, key=lambda one: _ORDER.index(one.kind))]
    for step, one in steps:
        try:
            await step(api, one)
        except Refusal as refused:
            if refused.failure in (CloudFailure.TRANSIENT, CloudFailure.CREDENTIALS):
                raise
            if step is _delete and not refused.is_missing:
                reasons[one.id] = _reason(one, refused)
    return reasons


async def _unlink(api: Api, one: Found) -> None:
    links = {rule for rule in rules_of(one.raw) if rule.source.startswith("sg-")}
    await change_rules(api, "revoke", one.raw, {link for link in links if link.source != one.id})


async def _delete(api: Api, one: Found) -> None:
    if one.kind == "instance" and one.raw["State"]["Name"] == "shutting-down":
        return
    if one.kind == "network-interface" and one.raw["Status"] != "available":
        return
    if one.kind == "volume" and one.raw["State"] in ("in-use", "deleting"):
        return
    await _detach(api, one)
    service, method, parameter = _DELETIONS[one.kind]
    await api.call(service, method, **{parameter: [one.id] if one.kind == "instance" else one.id})


async def _detach(api: Api, one: Found) -> None:
    if one.kind == "address" and (association := one.raw.get("AssociationId")):
        # Terminating the machine may have done this. If not, releasing the address fails.
        with suppress(Refusal):
            await api.call("ec2", "disassociate_address", AssociationId=association)
    elif one.kind == "internet-gateway" and one.vpc_id:
        await api.call("ec2", "detach_internet_gateway", InternetGatewayId=one.id, VpcId=one.vpc_id)
    elif one.kind == "instance-profile":
        for role in one.raw.get("Roles", []):
            await api.unless_missing(
                "iam",
                "remove_role_from_instance_profile",
                InstanceProfileName=one.id,
                RoleName=role["RoleName"],
            )
    elif one.kind == "role":
        policies = await api.call("iam", "list_role_policies", RoleName=one.id)
        for name in policies.get("PolicyNames", []):
            await api.unless_missing("iam", "delete_role_policy", RoleName=one.id, PolicyName=name)


def _reason(one: Found, refused: Refusal) -> str:
    if refused.failure is CloudFailure.PENDING or refused.code == "Gateway.NotAttached":
        return _IN_USE
    if refused.is_denied and INSTALLATION not in one.tags:
        return "fleetgraph did not create it and may not delete it; delete it in AWS"
    return str(refused)


def _explain(one: Found, reason: str | None, remaining: list[Found]) -> str:
    if one.kind == "network-interface" and one.raw["Status"] != "available":
        user = one.raw.get("Attachment", {}).get("InstanceId") or one.raw.get("Description")
        return f"it is attached to {user or 'another AWS service'}"
    if one.kind == "volume" and one.raw.get("Attachments"):
        return f"it is attached to {one.raw['Attachments'][0].get('InstanceId')}"
    if reason != _IN_USE:
        return reason or _UNDER_WAY
    users = [other for other in remaining if _may_use(other, one)]
    users.sort(key=lambda other: (INSTALLATION in other.tags, _ORDER.index(other.kind)))
    if users:
        named = ", ".join(f"{other.kind} {other.id}" for other in users[:_MOST_NAMED])
        return f"{_IN_USE}; waiting for {named}"
    return f"{_IN_USE}; if that lasts, look in AWS for an endpoint, a peering or a policy on it"


def _may_use(user: Found, used: Found) -> bool:
    if user.vpc_id != used.vpc_id or _ORDER.index(user.kind) >= _ORDER.index(used.kind):
        return False
    if used.kind in ("subnet", "security-group", "route-table"):
        return used.id in str(user.raw) or user.id in str(used.raw)
    return used.vpc_id is not None


def _owner(one: Found) -> Owner:
    return Owner(*(one.tags.get(key, "") for key in (INSTALLATION, ACCOUNT, CLUSTER_ID, CLUSTER)))


def _resource(
    api: Api, kind: str, identifier: str, owner: Owner, blocked_by: str | None = None
) -> CloudResource:
    region = "global" if kind in ("role", "instance-profile") else api.region
    return owner.resource("aws", region, kind, identifier, blocked_by)
