"""EC2 instances."""

import gzip

from adapters.aws.api import Api, pending
from adapters.aws.catalogue import describe_image
from adapters.aws.refusals import Refusal
from adapters.aws.resources import join_secrets
from adapters.aws.resources.join_secrets import ensure_profile, missing_profile
from adapters.aws.resources.tags import (
    ADDRESS,
    API_GROUP,
    NAME,
    NODE_GROUP,
    Json,
    digest,
    owned_by,
    tag_specifications,
    tags_for,
    tags_of,
    where,
)
from entities.clouds.cloud import Instance, InstanceState, MachinePlan, Network, Owner, invalid

MOST_USER_DATA_BYTES = 16384

_STATES = {
    "pending": InstanceState.STARTING,
    "running": InstanceState.RUNNING,
    "stopping": InstanceState.STOPPED,
    "stopped": InstanceState.STOPPED,
}
_SPOT = {
    "MarketType": "spot",
    "SpotOptions": {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"},
}


def has_ended(described: Json) -> bool:
    return bool(described["State"]["Name"] == "terminated")


async def instances(api: Api, owner: Owner) -> list[Instance]:
    return [_instance(one) for one in await _listed(api, owner) if not has_ended(one)]


async def _listed(api: Api, owner: Owner, *filters: Json) -> list[Json]:
    listed = await api.describe("instances", *owned_by(owner), *filters)
    for described in listed:
        api.unseen.forget(owner, "instance", tags_of(described).get(NAME, ""))
    return listed


async def launch(
    api: Api, owner: Owner, network: Network, plan: MachinePlan, stack_profile: str
) -> Instance:
    """A machine of that name that has already ended comes back as `ENDING`."""
    if existing := await _listed(api, owner, where(f"tag:{NAME}", plan.name)):
        return _instance(min(existing, key=has_ended))
    request = _request(owner, network, plan)
    root_device = (await describe_image(api, plan.image))["RootDeviceName"]
    profile = await ensure_profile(api, owner, stack_profile)
    try:
        with api.unseen.creating(owner, "instance", plan.name):
            answer = await api.call(
                "ec2",
                "run_instances",
                IamInstanceProfile={"Name": profile},
                BlockDeviceMappings=[{"DeviceName": root_device, "Ebs": _disk(plan)}],
                **request,
            )
    except Refusal as refused:
        if refused.code != "InvalidParameterValue" or "iamInstanceProfile" not in str(refused):
            raise
        if profile == stack_profile:
            raise missing_profile(profile) from None
        raise pending("EC2 to see the new instance profile") from None
    return _instance(answer["Instances"][0], plan.name)


def _request(owner: Owner, network: Network, plan: MachinePlan) -> Json:
    if plan.zone not in network.subnets:
        raise invalid(f"the network has no subnet in {plan.zone}; use {', '.join(network.subnets)}")
    groups = [network.details[NODE_GROUP]]
    if plan.is_control_plane and ADDRESS in network.details:
        groups.append(network.details[API_GROUP])
    created = ["instance", "volume", "network-interface"]
    if plan.spot:
        created.append("spot-instances-request")
    interface = {
        "DeviceIndex": 0,
        "SubnetId": network.subnets[plan.zone],
        "Groups": groups,
        "AssociatePublicIpAddress": True,
        "DeleteOnTermination": True,
    }
    return {
        "ClientToken": digest(owner.installation_id, owner.cluster_id, plan.name),
        "MinCount": 1,
        "MaxCount": 1,
        "ImageId": plan.image,
        "InstanceType": plan.instance_type,
        "UserData": _fitted(plan.user_data),
        "NetworkInterfaces": [interface],
        # One hop keeps the machine's role from pods that are not on the host's network.
        "MetadataOptions": {
            "HttpEndpoint": "enabled",
            "HttpTokens": "required",
            "HttpPutResponseHopLimit": 1,
        },
        "TagSpecifications": tag_specifications(tags_for(owner, plan.name), *created),
        **({"InstanceMarketOptions": _SPOT} if plan.spot else {}),
    }


def _disk(plan: MachinePlan) -> Json:
    return {
        "VolumeSize": plan.disk_gib,
        "VolumeType": plan.disk_type or "gp3",
        "Encrypted": True,
        "DeleteOnTermination": True,
    }


def _fitted(user_data: str) -> bytes:
    data = user_data.encode()
    if len(data) > MOST_USER_DATA_BYTES:
        # Without a time in it, a repeated launch is the same request.
        data = gzip.compress(data, mtime=0)
    if len(data) > MOST_USER_DATA_BYTES:
        raise invalid(
            f"the boot script has {len(data)} bytes when compressed and AWS takes "
            f"{MOST_USER_DATA_BYTES}; use fewer registry mirrors, labels or taints"
        )
    return data


def _instance(described: Json, name: str = "") -> Instance:
    return Instance(
        name=name or tags_of(described).get(NAME) or described["InstanceId"],
        id=described["InstanceId"],
        zone=described["Placement"]["AvailabilityZone"],
        instance_type=described["InstanceType"],
        state=_STATES.get(described["State"]["Name"], InstanceState.ENDING),
        private_address=described.get("PrivateIpAddress") or None,
        public_address=described.get("PublicIpAddress") or None,
    )


async def console_output(api: Api, instance: Instance) -> str:
    try:
        answer = await api.unless_missing(
            "ec2", "get_console_output", InstanceId=instance.id, Latest=True
        )
    except Refusal as refused:
        # Types from before Nitro have only the output that was saved during the boot.
        if refused.code != "UnsupportedOperation":
            raise
        answer = await api.unless_missing("ec2", "get_console_output", InstanceId=instance.id)
    return str(answer.get("Output") or "")


async def terminate(api: Api, owner: Owner, instance: Instance) -> None:
    await join_secrets.withdraw(api, owner, instance)
    try:
        await api.call("ec2", "terminate_instances", InstanceIds=[instance.id])
    except Refusal as refused:
        # A long-terminated machine has no tags, so the policy may deny this unneeded call.
        if not (refused.is_missing or refused.is_denied):
            raise
        if instance.id in {live.id for live in await instances(api, owner)}:
            raise
        if ("instance", instance.name) in api.unseen.of(owner):
            raise pending(f"AWS to list {instance.name} before it can be ended") from None
