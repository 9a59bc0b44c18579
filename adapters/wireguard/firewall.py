"""The gateways' nftables tables. Each is replaced whole, in one transaction."""

import json
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address

from adapters.wireguard.programs import MACHINE, Namespace, ProgramFailed
from entities.vpns.addresses import NEVER_FORWARDED
from entities.vpns.gateway_protocol import ClusterPlan, HubPlan


async def load(namespace: Namespace, table: str, rules: str) -> None:
    await namespace.run(
        "nft", "-f", "-", stdin=f"{_without(table)}table inet {table} {{{rules}}}\n"
    )


async def unload(table: str) -> None:
    with suppress(ProgramFailed):
        await MACHINE.run("nft", "-f", "-", stdin=_without(table))


def _without(table: str) -> str:
    return f"table inet {table}\ndelete table inet {table}\n"


async def machine_drops_forwarded_packets() -> bool:
    """No table of ours can overrule another's drop."""
    listed = json.loads(await MACHINE.run("nft", "--json", "list", "chains"))["nftables"]
    chains = (each["chain"] for each in listed if "chain" in each)
    return any(each.get("hook") == "forward" and each.get("policy") == "drop" for each in chains)


def hub_rules(interface: str, plan: HubPlan) -> str:
    """Members reach each other, the plan's further networks, and the hub's ping and DNS. Other
    traffic is not touched."""
    dns = f"ip daddr {plan.address} meta l4proto {{ tcp, udp }} th dport 53"
    passing, translating = _further_network_rules(interface, plan) if plan.networks else ("", "")
    return f"""
    {translating}
    chain forward {{
        type filter hook forward priority filter; policy accept;
        iifname "{interface}" oifname "{interface}" ip daddr {plan.cidr} accept
        {passing}
        iifname "{interface}" drop
        oifname "{interface}" drop
    }}
    chain input {{
        type filter hook input priority filter; policy accept;
        iifname != {{ "{interface}", "lo" }} {dns} drop
        iifname != "{interface}" accept
        ct state established,related accept
        {dns} accept
        ip daddr {plan.address} icmp type echo-request accept
        reject with icmpx admin-prohibited
    }}
    chain output {{
        type filter hook output priority filter; policy accept;
        oifname "{interface}" icmp type redirect drop
    }}
    """


def _further_network_rules(interface: str, plan: HubPlan) -> tuple[str, str]:
    """Rules for the forward chain, and a chain that makes the hub the sender. Only answers come
    back in. The hub's own addresses stay closed, as packets for them are not forwarded."""
    networks, never = (", ".join(map(str, each)) for each in (plan.networks, NEVER_FORWARDED))
    leaving = f'iifname "{interface}" oifname != "{interface}" ip daddr {{ {networks} }}'
    passing = f"""
        iifname "{interface}" ip daddr {{ {never} }} drop
        {leaving} accept
        oifname "{interface}" ct direction reply ct original ip daddr {{ {networks} }} accept
    """
    translating = f"""
    chain postrouting {{
        type nat hook postrouting priority srcnat; policy accept;
        {leaving} masquerade
    }}
    """
    return passing, translating


def service_rules(tunnel: str, plan: ClusterPlan) -> str:
    """For the gateway's own namespace. Only declared ports are let through: where kube-proxy uses
    IPVS, any other port of a Service's address leads to the node itself."""
    ports = [
        (route, f"{port.protocol} . {port.number}") for route in plan.routes for port in route.ports
    ]
    return f"""
    map services {{
        type ipv4_addr . inet_proto . inet_service : ipv4_addr
        {_elements(f"{route.address} . {port} : {route.target}" for route, port in ports)}
    }}
    set targets {{
        type ipv4_addr . inet_proto . inet_service
        {_elements(f"{route.target} . {port}" for route, port in ports)}
    }}
    chain prerouting {{
        type nat hook prerouting priority dstnat; policy accept;
        iifname "{tunnel}" dnat ip to ip daddr . meta l4proto . th dport map @services
    }}
    chain forward {{
        type filter hook forward priority filter; policy drop;
        ct state related accept
        oifname "{tunnel}" ct state established accept
        iifname "{tunnel}" ct status dnat ip daddr . meta l4proto . th dport @targets accept
        iifname "{tunnel}" reject
    }}
    chain postrouting {{
        type nat hook postrouting priority srcnat; policy accept;
        iifname "{tunnel}" masquerade
    }}
    """


def node_rules(source: IPv4Address) -> str:
    """A pod on another node can answer only an address that the cluster knows."""
    return f"""
    chain postrouting {{
        type nat hook postrouting priority srcnat; policy accept;
        ip saddr {source} masquerade
    }}
    """


def _elements(entries: Iterable[str]) -> str:
    joined = ", ".join(dict.fromkeys(entries))
    return f"elements = {{ {joined} }}" if joined else ""
