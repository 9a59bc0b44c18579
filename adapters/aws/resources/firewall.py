"""Security groups. Every machine is in `nodes`; whatever answers at the endpoint is in `api`."""

from collections.abc import Callable, Iterable
from ipaddress import IPv4Network, ip_network
from typing import NamedTuple

from adapters.aws.api import Api, pending
from adapters.aws.refusals import Refusal
from adapters.aws.resources.tags import (
    ADDRESS,
    API_GROUP,
    NODE_GROUP,
    Json,
    owned_by,
    tag_specifications,
    tags_for,
    where,
)
from entities.clouds.cloud import (
    API_PORT,
    KUBELET_PORT,
    WIREGUARD_PORT,
    CloudFailure,
    Endpoint,
    Firewall,
    Network,
    Owner,
    invalid,
)


class Rule(NamedTuple):
    protocol: str
    first_port: int | None
    last_port: int | None
    source: str
    """An IPv4 CIDR or a group's id."""

    def permission(self) -> Json:
        ports = {"FromPort": self.first_port, "ToPort": self.last_port}
        source = (
            {"UserIdGroupPairs": [{"GroupId": self.source}]}
            if self.source.startswith("sg-")
            else {"IpRanges": [{"CidrIp": self.source}]}
        )
        return {"IpProtocol": self.protocol, **({} if self.protocol == "-1" else ports), **source}


def rules_of(group: Json) -> set[Rule]:
    return {
        Rule(permission["IpProtocol"], permission.get("FromPort"), permission.get("ToPort"), source)
        for permission in group.get("IpPermissions", [])
        for source in (
            *(cidr["CidrIp"] for cidr in permission.get("IpRanges", [])),
            *(pair["GroupId"] for pair in permission.get("UserIdGroupPairs", [])),
        )
    }


async def change_rules(api: Api, verb: str, group: Json, rules: set[Rule]) -> None:
    if rules:
        await api.call(
            "ec2",
            f"{verb}_security_group_ingress",
            GroupId=group["GroupId"],
            IpPermissions=[rule.permission() for rule in sorted(rules, key=str)],
        )


async def find_group(api: Api, vpc_id: str, name: str) -> list[Json]:
    return await api.describe(
        "security_groups", where("vpc-id", vpc_id), where("group-name", f"fleetgraph-{name}")
    )


async def ensure_api_group(api: Api, owner: Owner, network: Network, *tags: Json) -> Json:
    group = await _ensure_group(api, owner, network, "api", *tags)
    network.details[API_GROUP] = group["GroupId"]
    return group


async def ensure_node_group(api: Api, owner: Owner, network: Network, endpoint: Endpoint) -> None:
    group = await _ensure_group(api, owner, network, "nodes")
    network.details[NODE_GROUP] = group["GroupId"]
    rules = {
        Rule("-1", None, None, group["GroupId"]),
        Rule("udp", WIREGUARD_PORT, WIREGUARD_PORT, "0.0.0.0/0"),
    }
    if endpoint is Endpoint.LOAD_BALANCER:
        rules.add(Rule("tcp", API_PORT, API_PORT, network.details[API_GROUP]))
    await change_rules(api, "authorize", group, rules - rules_of(group))


async def _ensure_group(api: Api, owner: Owner, network: Network, name: str, *tags: Json) -> Json:
    groups = await api.ensure(
        owner,
        "security-group",
        name,
        lambda: find_group(api, network.id, name),
        lambda: api.call(
            "ec2",
            "create_security_group",
            VpcId=network.id,
            GroupName=f"fleetgraph-{name}",
            Description=f"Kubernetes {name}, managed by fleetgraph",
            TagSpecifications=tag_specifications(tags_for(owner, name, *tags), "security-group"),
        ),
    )
    return groups[0]


async def set_firewall(api: Api, owner: Owner, network: Network, firewall: Firewall) -> None:
    kubelet_rules = _admit(KUBELET_PORT, firewall.kubelet_sources)
    if API_GROUP in network.details:
        sources = [*firewall.api_sources, *await _own_addresses(api, owner, network)]
        await _match(api, network, "api", _admit(API_PORT, sources), lambda rule: True)
    # Rules for other ports are the account owner's, such as for an ingress controller.
    await _match(api, network, "nodes", kubelet_rules, _is_kubelet_rule)


def _is_kubelet_rule(rule: Rule) -> bool:
    return rule[:3] == ("tcp", KUBELET_PORT, KUBELET_PORT) and not rule.source.startswith("sg-")


async def _own_addresses(api: Api, owner: Owner, network: Network) -> list[str]:
    """The endpoint is public, so even the network's own machines reach it from outside."""
    machines = await api.describe("instances", *owned_by(owner))
    addresses = [one["PublicIpAddress"] for one in machines if one.get("PublicIpAddress")]
    is_address = network.endpoint and ADDRESS in network.details
    return [*addresses, str(network.endpoint)] if is_address else addresses


def _admit(port: int, sources: Iterable[str]) -> set[Rule]:
    try:
        parsed = {ip_network(source, strict=False) for source in sources}
    except ValueError:
        raise invalid("each allowed source must be a CIDR, such as 203.0.113.0/24") from None
    # The VPC has no IPv6 addresses to reach.
    cidrs = [cidr for cidr in parsed if isinstance(cidr, IPv4Network)]
    return {
        Rule("tcp", port, port, str(cidr))
        for cidr in cidrs
        if not any(cidr != other and cidr.subnet_of(other) for other in cidrs)
    }


async def _match(
    api: Api, network: Network, name: str, wanted: set[Rule], is_managed: Callable[[Rule], bool]
) -> None:
    groups = await find_group(api, network.id, name)
    if not groups:
        raise pending(f"AWS to list the security group fleetgraph-{name}")
    group = groups[0]
    present = set(filter(is_managed, rules_of(group)))
    try:
        # Adding first leaves no gap for a source that both the old and the new rules admit.
        await change_rules(api, "authorize", group, wanted - present)
    except Refusal as refused:
        if refused.failure is not CloudFailure.CAPACITY:
            raise
        await change_rules(api, "revoke", group, present - wanted)
        await change_rules(api, "authorize", group, wanted - present)
    else:
        await change_rules(api, "revoke", group, present - wanted)
