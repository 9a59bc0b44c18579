"""The input models of VPNs."""

from ipaddress import IPv4Network
from itertools import combinations
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints, field_validator

from entities.base import Model
from entities.errors import BadInput, Violation
from entities.names import Line
from entities.records.record import MetadataIn
from entities.vpns.addresses import LONGEST_SUFFIX, checked_network
from entities.vpns.vpn import GlobalVPN
from entities.vpns.wireguard import checked_endpoint, checked_interface_name

MAX_FURTHER_NETWORKS = 100

_Text = Annotated[str, StringConstraints(max_length=300)]
_Network = Annotated[_Text, AfterValidator(checked_network)]


class GlobalVPNIn(Model):
    """A VPN to create or change. Zero and the empty string mean the default in a new VPN, and
    "unchanged" in an update. The division of its addresses never changes."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    cidr: Annotated[_Text, AfterValidator(lambda text: text and checked_network(text))] = Field(
        alias="CIDR"
    )
    """An IPv4 network that overlaps no other VPN of the account; `100.64.0.0/10` by default."""
    allocatable_cidr_suffix: int = Field(alias="allocatableCIDRSuffix", ge=0, le=LONGEST_SUFFIX)
    """The prefix length of each cluster's block; 18 by default."""
    num_reserved_ips: int = Field(alias="numReservedIPsForNonClusterUse", ge=0)
    """How many addresses are for devices; five blocks' worth by default."""
    non_cluster_use_allowed_ips: list[_Network] = Field(
        alias="nonClusterUseAllowedIPs", max_length=MAX_FURTHER_NETWORKS
    )
    """Further networks that devices reach through the gateway. It replaces the list. Only an
    admin may add to it."""
    wg_interface: Annotated[
        _Text, AfterValidator(lambda text: text and checked_interface_name(text))
    ]
    """The name of the network interface; `kl0` by default."""
    num_allocated_cluster_cidrs: int = Field(alias="numAllocatedClusterCIDRs")
    """Ignored: the server counts."""
    num_allocated_devices: int
    """Ignored: the server counts."""
    endpoint: (
        Annotated[_Text, AfterValidator(lambda text: text and checked_endpoint(text))] | None
    ) = None
    """The `HOST:PORT` at which devices reach the gateway. The empty string clears it, so that the
    one that the gateway publishes applies."""

    @field_validator("non_cluster_use_allowed_ips")
    @classmethod
    def _distinct(cls, networks: list[str]) -> list[str]:
        for one, other in combinations(map(IPv4Network, networks), 2):
            if one.overlaps(other):
                raise ValueError(f"has {one} and {other}, which overlap; keep the larger one")
        return networks

    def check_further_networks(self, own: IPv4Network) -> None:
        """Networks inside the VPN's own are allowed: they are harmless, and clients send them."""
        faults = [
            Violation(
                f"nonClusterUseAllowedIPs.{index}",
                f"contains the VPN's own {own}; list only the networks beside it",
            )
            for index, each in enumerate(map(IPv4Network, self.non_cluster_use_allowed_ips))
            if each.overlaps(own) and not each.subnet_of(own)
        ]
        BadInput.raise_for(faults)

    def check_same_division(self, vpn: GlobalVPN) -> None:
        fixed = {
            "CIDR": (self.cidr, vpn.cidr),
            "allocatableCIDRSuffix": (self.allocatable_cidr_suffix, vpn.allocatable_cidr_suffix),
            "numReservedIPsForNonClusterUse": (self.num_reserved_ips, vpn.num_reserved_ips),
        }
        faults = [
            Violation(path, f"cannot change from {current}; create another VPN instead")
            for path, (sent, current) in fixed.items()
            if sent and sent != current
        ]
        BadInput.raise_for(faults)
