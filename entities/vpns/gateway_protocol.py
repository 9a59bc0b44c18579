"""What the server and its gateways tell each other.

A gateway runs as root, and writes a plan into WireGuard, nftables and dnsmasq. So a plan holds no
free text: only keys, addresses, numbers and DNS names, each checked here.
"""

from datetime import datetime
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, StringConstraints, model_validator

from entities.base import Model, now
from entities.names import Name, is_name
from entities.vpns.addresses import checked_network
from entities.vpns.wireguard import Endpoint, PublicKey, checked_interface_name, public_key_of

HUB_PATH, CLUSTER_PATH = "/gateway/hub", "/gateway/cluster"
MAX_SIGHTINGS = 500
"""In one report."""


def is_unicast(address: IPv4Address) -> bool:
    """False for what stays on a machine or its link, which includes metadata services."""
    special = address.is_loopback or address.is_link_local or address.is_multicast
    return not (special or address.is_reserved or address.packed[0] == 0)


def _unicast(address: IPv4Address) -> IPv4Address:
    if not is_unicast(address):
        raise ValueError("must be an ordinary unicast address")
    return address


def _vpn_range(network: IPv4Network) -> IPv4Network:
    return IPv4Network(checked_network(str(network)))


def _dns_name(text: str) -> str:
    if not all(map(is_name, text.split("."))):
        raise ValueError("must be a lowercase DNS name")
    return text


def _private_key(text: str) -> str:
    public_key_of(text)
    return text.strip()


def _plausible(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9999:
        raise ValueError("must be a time since 1970")
    return moment


def _require_inside(cidr: IPv4Network, *parts: IPv4Address | IPv4Network) -> None:
    if not all(IPv4Network(part).subnet_of(cidr) for part in parts):
        raise ValueError(f"has addresses outside {cidr}")


_Unicast = Annotated[IPv4Address, AfterValidator(_unicast)]
_Range = Annotated[IPv4Network, AfterValidator(_vpn_range)]
_DnsName = Annotated[str, StringConstraints(max_length=253), AfterValidator(_dns_name)]


class Member(Model):
    """A device, or a cluster's gateway."""

    public_key: PublicKey
    addresses: IPv4Network
    expires_at: AwareDatetime | None = None


class HubPlan(Model):
    vpn: Name
    cidr: _Range
    address: IPv4Address
    interface: Annotated[str, AfterValidator(checked_interface_name)]
    private_key: Annotated[str, AfterValidator(_private_key)] = Field(repr=False)
    endpoint: Endpoint | None = None
    members: list[Member]
    networks: list[_Range] = Field(default_factory=list)
    """Networks outside the VPN, which members reach through the hub."""
    zones: list[_DnsName]
    """Queries for names in these zones are never forwarded to another resolver."""
    names: dict[_DnsName, IPv4Address]

    @model_validator(mode="after")
    def _stays_in_the_vpn(self) -> Self:
        addresses = (member.addresses for member in self.members)
        _require_inside(self.cidr, self.address, *addresses, *self.names.values())
        if any(map(self.cidr.overlaps, self.networks)):
            raise ValueError(f"has a further network that overlaps {self.cidr}")
        return self

    def current_members(self) -> list[Member]:
        moment = now()
        return [each for each in self.members if not each.expires_at or each.expires_at > moment]


class Port(Model):
    protocol: Literal["tcp", "udp", "sctp"]
    number: int = Field(ge=1, le=65535)


class Route(Model):
    """Forwards some ports of a VPN address to a Service's cluster IP."""

    address: IPv4Address
    target: _Unicast
    ports: list[Port]


class ClusterPlan(Model):
    cluster: Name
    cidr: _Range
    block: IPv4Network
    address: IPv4Address
    hub_public_key: PublicKey
    hub_endpoint: Endpoint | None = None
    routes: list[Route]

    @model_validator(mode="after")
    def _stays_in_the_block(self) -> Self:
        _require_inside(self.cidr, self.block)
        _require_inside(self.block, self.address, *(route.address for route in self.routes))
        return self


class PeerHandshake(Model):
    """A member's latest handshake with the hub."""

    public_key: PublicKey
    at: Annotated[AwareDatetime, AfterValidator(_plausible)]
    endpoint: Endpoint | None = None


class GatewayReport(Model):
    stopping: bool = False


class HubReport(GatewayReport):
    endpoint: Endpoint | None = None
    sightings: list[PeerHandshake] = Field(default_factory=list, max_length=MAX_SIGHTINGS)
    """Only the handshakes since the last report."""


class ClusterReport(GatewayReport):
    public_key: PublicKey
