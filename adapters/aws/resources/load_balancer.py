"""The network load balancer in front of several control-plane machines."""

from collections.abc import Sequence
from functools import partial

from adapters.aws.api import Api, pending
from adapters.aws.resources.tags import API_GROUP, TARGET_GROUP, Json, tags_for
from entities.clouds.cloud import (
    API_PORT,
    CloudError,
    CloudFailure,
    Instance,
    InstanceState,
    Network,
    Owner,
)

_TARGET_GROUP = {
    "Protocol": "TCP",
    "Port": API_PORT,
    "TargetType": "instance",
    # Not /readyz, which k3s closes to anonymous callers.
    "HealthCheckProtocol": "TCP",
    "HealthCheckIntervalSeconds": 10,
    "HealthCheckTimeoutSeconds": 5,
    "HealthyThresholdCount": 2,
    "UnhealthyThresholdCount": 2,
}
_TARGET_ATTRIBUTES = {
    # With the client's address kept, a machine cannot reach itself through the balancer.
    "preserve_client_ip.enabled": "false",
    "deregistration_delay.timeout_seconds": "30",
    "deregistration_delay.connection_termination.enabled": "true",
}
# Otherwise the balancer's address in a zone without a healthy machine leads nowhere.
_BALANCER_ATTRIBUTES = {"load_balancing.cross_zone.enabled": "true"}


async def ensure(api: Api, owner: Owner, network: Network) -> None:
    # Names are unique in a region, which makes creation idempotent. They have 32 characters.
    name = f"fleetgraph-{network.id.removeprefix('vpc-')}"
    group = await _ensure(api, owner, "target-group", name, VpcId=network.id, **_TARGET_GROUP)
    target_group = group["TargetGroupArn"]
    balancer = await _ensure(
        api,
        owner,
        "load-balancer",
        name,
        Type="network",
        Scheme="internet-facing",
        Subnets=sorted(network.subnets.values()),
        # Only the balancer sees a client's address, and it takes groups only at creation.
        SecurityGroups=[network.details[API_GROUP]],
    )
    arn, state = balancer["LoadBalancerArn"], balancer["State"]["Code"]
    if state == "failed":
        await api.call("elbv2", "delete_load_balancer", LoadBalancerArn=arn)
        raise CloudError(
            CloudFailure.TRANSIENT, "AWS failed to set the load balancer up; it will be made again"
        )
    if state == "provisioning":
        raise pending("the load balancer to become active, which takes a few minutes")
    listeners = await api.call("elbv2", "describe_listeners", LoadBalancerArn=arn)
    if API_PORT not in {listener["Port"] for listener in listeners.get("Listeners", [])}:
        await _listen(api, owner, arn, target_group)
    served = {zone["SubnetId"] for zone in balancer["AvailabilityZones"]}
    if not served >= set(network.subnets.values()):
        subnets = sorted(served | set(network.subnets.values()))
        await api.call("elbv2", "set_subnets", LoadBalancerArn=arn, Subnets=subnets)
    network.details[TARGET_GROUP] = target_group
    network.endpoint = balancer["DNSName"].lower()


async def _ensure(api: Api, owner: Owner, kind: str, name: str, **parameters: object) -> Json:
    noun = kind.replace("-", "_")

    async def find() -> list[Json]:
        answer = await api.unless_missing("elbv2", f"describe_{noun}s", Names=[name])
        return list(answer.get(f"{kind.title().replace('-', '')}s", []))

    parameters |= {"Name": name, "Tags": tags_for(owner, "api")}
    create = partial(api.call, "elbv2", f"create_{noun}", **parameters)
    return (await api.ensure(owner, kind, "api", find, create))[0]


async def _listen(api: Api, owner: Owner, balancer: str, target_group: str) -> None:
    """The listener is created last, so its existence shows that the attributes are set."""
    await _set(api, "target_group", _TARGET_ATTRIBUTES, TargetGroupArn=target_group)
    await _set(api, "load_balancer", _BALANCER_ATTRIBUTES, LoadBalancerArn=balancer)
    await api.call(
        "elbv2",
        "create_listener",
        LoadBalancerArn=balancer,
        Protocol="TCP",
        Port=API_PORT,
        DefaultActions=[{"Type": "forward", "TargetGroupArn": target_group}],
        Tags=tags_for(owner, "api"),
    )


async def _set(api: Api, noun: str, attributes: dict[str, str], **arn: str) -> None:
    pairs = [{"Key": key, "Value": value} for key, value in attributes.items()]
    await api.call("elbv2", f"modify_{noun}_attributes", Attributes=pairs, **arn)


async def route(api: Api, network: Network, instances: Sequence[Instance]) -> None:
    group = network.details[TARGET_GROUP]
    health = await api.call("elbv2", "describe_target_health", TargetGroupArn=group)
    registered = {
        target["Target"]["Id"]
        for target in health.get("TargetHealthDescriptions", [])
        if target["TargetHealth"]["State"] != "draining"
    }
    missing = [instance for instance in instances if instance.id not in registered]
    # AWS registers only machines that run.
    if joining := [{"Id": one.id} for one in missing if one.state is InstanceState.RUNNING]:
        await api.call("elbv2", "register_targets", TargetGroupArn=group, Targets=joining)
    if leaving := [{"Id": one} for one in sorted(registered - {one.id for one in instances})]:
        await api.call("elbv2", "deregister_targets", TargetGroupArn=group, Targets=leaving)
    if starting := [one.name for one in missing if one.state is InstanceState.STARTING]:
        raise pending(f"{starting[0]} to run before the load balancer takes it")
