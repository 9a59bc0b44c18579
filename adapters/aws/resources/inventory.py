"""Everything that carries an installation's tags, and what others put into its VPCs."""

from dataclasses import dataclass

from adapters.aws.api import Api
from adapters.aws.refusals import Refusal
from adapters.aws.resources.join_secrets import iam_path, list_under, parameter_name
from adapters.aws.resources.tags import CLUSTER_ID, INSTALLATION, Json, tagged, tags_of, where

_EC2_KINDS = {
    "vpc": ("vpcs", "VpcId"),
    "instance": ("instances", "InstanceId"),
    "address": ("addresses", "AllocationId"),
    "volume": ("volumes", "VolumeId"),
    "network-interface": ("network_interfaces", "NetworkInterfaceId"),
    "security-group": ("security_groups", "GroupId"),
    "subnet": ("subnets", "SubnetId"),
    "route-table": ("route_tables", "RouteTableId"),
    "internet-gateway": ("internet_gateways", "InternetGatewayId"),
}
_BALANCING_KINDS = {
    "load-balancer": ("describe_load_balancers", "LoadBalancers", "LoadBalancerArn"),
    "target-group": ("describe_target_groups", "TargetGroups", "TargetGroupArn"),
}
_MOST_ARNS_A_CALL = 20


@dataclass(frozen=True)
class Found:
    kind: str
    id: str
    tags: dict[str, str]
    raw: Json

    @property
    def vpc_id(self) -> str | None:
        holder = self.raw
        if self.kind == "internet-gateway":
            holder = next(iter(self.raw.get("Attachments", [])), {})
        return holder.get("VpcId") or holder.get("VPCId")

    @property
    def has_ended(self) -> bool:
        """EC2 goes on listing a terminated instance for about an hour."""
        return self.kind == "instance" and self.raw["State"]["Name"] == "terminated"

    def belongs_to(self, installation_id: str, cluster_id: str | None) -> bool:
        is_ours = self.tags.get(INSTALLATION) == installation_id
        return is_ours and cluster_id in (None, self.tags.get(CLUSTER_ID))


async def inventory(
    api: Api, installation_id: str, cluster_id: str | None, *, for_sweep: bool = False
) -> list[Found]:
    """For a sweep, it includes terminated instances and foreign resources in the VPCs."""
    found = []
    for kind in _EC2_KINDS:
        found += await _ec2(api, kind, *tagged(installation_id, cluster_id))
    vpc_ids = [one.id for one in found if one.kind == "vpc"]
    balancing = [one for kind in _BALANCING_KINDS for one in await _balancing(api, kind)]
    others = [
        *balancing,
        *await _parameters(api, cluster_id),
        *await _identities(api, iam_path(api.region, installation_id, cluster_id)),
    ]
    found += [one for one in others if one.belongs_to(installation_id, cluster_id)]
    if not for_sweep:
        return [one for one in found if not one.has_ended]
    if vpc_ids:
        known = {one.id for one in found}
        inside = [*balancing, *await _inside(api, vpc_ids)]
        found += [one for one in inside if one.vpc_id in vpc_ids and one.id not in known]
    return found


async def _ec2(api: Api, kind: str, *filters: Json) -> list[Found]:
    plural, id_key = _EC2_KINDS[kind]
    listed = await api.describe(plural, *filters)
    return [Found(kind, raw[id_key], tags_of(raw), raw) for raw in listed]


async def _inside(api: Api, vpc_ids: list[str]) -> list[Found]:
    interfaces = await _ec2(api, "network-interface", where("vpc-id", *vpc_ids))
    groups = await _ec2(api, "security-group", where("vpc-id", *vpc_ids))
    classic = await api.call("elb", "describe_load_balancers")
    return [
        *interfaces,
        *(group for group in groups if group.raw["GroupName"] != "default"),
        *(
            Found("classic-load-balancer", raw["LoadBalancerName"], {}, raw)
            for raw in classic.get("LoadBalancerDescriptions", [])
        ),
    ]


async def _balancing(api: Api, kind: str) -> list[Found]:
    method, key, arn_key = _BALANCING_KINDS[kind]
    listed = {raw[arn_key]: raw for raw in (await api.call("elbv2", method)).get(key, [])}
    ours = [arn for arn in listed if "/fleetgraph-" in arn]
    tags: dict[str, dict[str, str]] = {}
    for start in range(0, len(ours), _MOST_ARNS_A_CALL):
        tags |= await _balancing_tags(api, ours[start : start + _MOST_ARNS_A_CALL])
    return [Found(kind, arn, tags.get(arn, {}), raw) for arn, raw in listed.items()]


async def _balancing_tags(api: Api, arns: list[str]) -> dict[str, dict[str, str]]:
    answer = await api.unless_missing("elbv2", "describe_tags", ResourceArns=arns)
    tags = {one["ResourceArn"]: tags_of(one) for one in answer.get("TagDescriptions", [])}
    # One that was deleted meanwhile fails the whole batch.
    if not answer and len(arns) > 1:
        for arn in arns:
            tags |= await _balancing_tags(api, [arn])
    return tags


async def _parameters(api: Api, cluster_id: str | None) -> list[Found]:
    path = parameter_name(cluster_id or "", "").rstrip("/")
    under_path = {"Key": "Path", "Option": "Recursive", "Values": [path]}
    answer = await api.call(
        "ssm", "describe_parameters", ParameterFilters=[under_path], MaxResults=50
    )
    found = []
    for raw in answer.get("Parameters", []):
        tags = await api.unless_missing(
            "ssm", "list_tags_for_resource", ResourceType="Parameter", ResourceId=raw["Name"]
        )
        found.append(Found("parameter", raw["Name"], tags_of({"Tags": tags.get("TagList")}), raw))
    return found


async def _identities(api: Api, path: str) -> list[Found]:
    found = []
    for kind, shape in (("instance-profile", "InstanceProfile"), ("role", "Role")):
        noun, name_key = kind.replace("-", "_"), f"{shape}Name"
        try:
            listed = await list_under(api, f"{noun}s", path)
        except Refusal as refused:
            # Credentials that may not list these are never used to create them.
            if refused.is_denied:
                return []
            raise
        for name in (raw[name_key] for raw in listed):
            # Listings leave the tags out.
            if answer := await api.unless_missing("iam", f"get_{noun}", **{name_key: name}):
                found.append(Found(kind, name, tags_of(answer[shape]), answer[shape]))
    return found
