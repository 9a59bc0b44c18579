"""A network's firewall rules. Whatever none of them allows in is dropped."""

from collections.abc import Iterable
from ipaddress import ip_network

from adapters.gcp.references import FIREWALLS, NETWORKS
from adapters.gcp.region import RegionApi, together
from adapters.gcp.resources.ownership import control_plane_tag, is_owned
from entities.base import Document
from entities.clouds.cloud import API_PORT, KUBELET_PORT, WIREGUARD_PORT, Firewall, Owner, invalid

MAX_SOURCES = 5000
# Where Google probes the backends of an external passthrough load balancer from.
_PROBERS = ("35.191.0.0/16", "209.85.152.0/22", "209.85.204.0/22")


async def open_network(api: RegionApi, owner: Owner, cidr: str) -> None:
    await together(
        _set_rule(api, owner, "internal", [cidr], {"allowed": [{"IPProtocol": "all"}]}),
        _set_rule(api, owner, "wireguard", ["0.0.0.0/0"], _port("udp", WIREGUARD_PORT)),
    )


async def admit_health_checks(api: RegionApi, owner: Owner) -> None:
    await _set_rule(api, owner, "health", _PROBERS, _api_server(api, owner))


async def set_firewall(api: RegionApi, owner: Owner, firewall: Firewall) -> None:
    # A passthrough load balancer keeps the client's address, so this rule guards it too.
    await together(
        _set_rule(api, owner, "api", firewall.api_sources, _api_server(api, owner)),
        _set_rule(api, owner, "kubelet", firewall.kubelet_sources, _port("tcp", KUBELET_PORT)),
    )


def _api_server(api: RegionApi, owner: Owner) -> Document:
    return _port("tcp", API_PORT) | {"targetTags": [control_plane_tag(owner, api.region)]}


def _port(protocol: str, port: int) -> Document:
    return {"allowed": [{"IPProtocol": protocol, "ports": [str(port)]}]}


async def _set_rule(
    api: RegionApi, owner: Owner, part: str, sources: Iterable[str], allows: Document
) -> None:
    target = api.own(FIREWALLS, owner, part)
    ranges = _ipv4_ranges(sources)
    # A rule without sources would admit everyone.
    if not ranges:
        if (found := await api.find(target)) and is_owned(found, owner):
            await api.delete(target)
        return
    wanted = allows | {"sourceRanges": ranges, "disabled": False}
    network = {"network": api.own(NETWORKS, owner).link, "direction": "INGRESS"}
    found = await api.ensure(owner, target, wanted | network)
    found = {"disabled": False} | found | {"sourceRanges": sorted(found.get("sourceRanges", []))}
    if any(found.get(field) != value for field, value in wanted.items()):
        await api.change(target, "patch", wanted | {"name": target.name})


def _ipv4_ranges(sources: Iterable[str]) -> list[str]:
    """The network has no IPv6, and one rule may not mix the two."""
    try:
        networks = {ip_network(source, strict=False) for source in sources}
    except ValueError:
        raise invalid("a firewall source is not a CIDR such as 192.0.2.0/24; correct it") from None
    if len(networks) > MAX_SOURCES:
        raise invalid(f"a firewall rule takes at most {MAX_SOURCES} sources; use wider ranges")
    return sorted(str(network) for network in networks if network.version == 4)
