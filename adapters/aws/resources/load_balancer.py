"""The network load balancer in front of several control-plane machines."""

from collections.abc import Sequence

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
    target_group = await _ensure_target_group(api, owner, network, name)
    balancer = await _ensure_balancer(api, owner, network, name)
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


async def _named(api: Api, plural: str, key: str, name: str) -> list[Json]:
    answer = await api.unless_missing("elbv2", f"describe_{plural}", Names=[name])
    return list(answer.get(key, []))


async def _ensure_target_group(api: Api, owner: Owner, network: Network, name: str) -> str:
    groups = await api.ensure(
        owner,
        "target-group",
        "api",
        lambda: _named(api, "target_groups", "TargetGroups", name),
        lambda: api.call(
            "elbv2",
            "create_target_group",
            Name=name,
            VpcId=network.id,
            Protocol="TCP",
            Port=API_PORT,
            TargetType="instance",
            # Not /readyz, which k3s closes to anonymous callers.
            HealthCheckProtocol="TCP",
            HealthCheckIntervalSeconds=10,
            HealthCheckTimeoutSeconds=5,
            HealthyThresholdCount=2,
            UnhealthyThresholdCount=2,
            Tags=tags_for(owner, "api"),
        ),
    )
    return str(groups[0]["TargetGroupArn"])


async def _ensure_balancer(api: Api, owner: Owner, network: Network, name: str) -> Json:
    balancers = await api.ensure(
        owner,
        "load-balancer",
        "api",
        lambda: _named(api, "load_balancers", "LoadBalancers", name),
        lambda: api.call(
            "elbv2",
            "create_load_balancer",
            Name=name,
            Type="network",
            Scheme="internet-facing",
            Subnets=sorted(network.subnets.values()),
            # Only the balancer sees a client's address, and it takes groups only at creation.
            SecurityGroups=[network.details[API_GROUP]],
            Tags=tags_for(owner, "api"),
        ),
    )
    return balancers[0]


async def _listen(api: Api, owner: Owner, balancer: str, target_group: str) -> None:
    """The listener comes last, so that it proves the attributes to be set."""
    await api.call(
        "elbv2",
        "modify_target_group_attributes",
        TargetGroupArn=target_group,
        Attributes=[{"Key": key, "Value": value} for key, value in _TARGET_ATTRIBUTES.items()],
    )
    await api.call(
        "elbv2",
        "modify_load_balancer_attributes",
        LoadBalancerArn=balancer,
        Attributes=[{"Key": key, "Value": value} for key, value in _BALANCER_ATTRIBUTES.items()],
    )
    await api.call(
        "elbv2",
        "create_listener",
        LoadBalancerArn=balancer,
        Protocol="TCP",
        Port=API_PORT,
        DefaultActions=[{"Type": "forward", "TargetGroupArn": target_group}],
        Tags=tags_for(owner, "api"),
    )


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
