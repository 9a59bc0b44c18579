"""How a VPN's addresses are divided: first the devices' range, then a block for each cluster."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, collapse_addresses
from socket import inet_ntoa
from typing import Self

from entities.egress import NEVER_DIALLED, UNROUTABLE
from entities.errors import BadInput

DEFAULT_NETWORK = IPv4Network("100.64.0.0/10")
DEFAULT_SUFFIX = 18
DEFAULT_RESERVED_BLOCKS = 5
LONGEST_SUFFIX = 28
MAX_DEVICES = 100_000
FIRST_DEVICE = 3
"""After the network's own address, the gateway and the cluster-local device."""

# A cluster's pods may live in 240.0.0.0/4, but not every device can reach it.
_UNUSABLE = tuple(collapse_addresses([*UNROUTABLE, IPv4Network("240.0.0.0/4")]))
NEVER_FORWARDED = sorted({*_UNUSABLE, *(n for n in NEVER_DIALLED if isinstance(n, IPv4Network))})
"""Loopback, link-local, multicast and the clouds' metadata services, which trust the hub."""
# Clear of the usual pod, Service, Docker and home networks.
_SPARE_NETWORKS = [IPv4Network(f"10.{second}.0.0/12") for second in (192, 208, 224, 176, 160)]


def checked_network(text: str) -> str:
    """The canonical form of a routable IPv4 network."""
    try:
        network = IPv4Network(text.strip(), strict=False)
    except ValueError:
        network = None
    if network is None or "/" not in text:
        raise ValueError("must be an IPv4 network such as 100.64.0.0/10")
    if IPv4Address(text.strip().partition("/")[0]) != network.network_address:
        raise ValueError(f"must start at its network's first address: {network}")
    if special := next(filter(network.overlaps, _UNUSABLE), None):
        raise ValueError(f"overlaps {special}, whose addresses cannot be used in a VPN")
    return str(network)


def spare_network(taken: Iterable[str]) -> IPv4Network | None:
    """The default network, or another that fits the default layout, not overlapping `taken`."""
    others = [IPv4Network(each) for each in taken]
    candidates = (DEFAULT_NETWORK, *_SPARE_NETWORKS)
    return next((each for each in candidates if not any(map(each.overlaps, others))), None)


@dataclass(frozen=True)
class AddressPlan:
    network: IPv4Network
    suffix: int
    reserved: int

    @classmethod
    def of(cls, cidr: str, suffix: int = 0, reserved: int = 0) -> Self:
        """Zero or empty values mean the defaults."""
        suffix = suffix or DEFAULT_SUFFIX
        reserved = reserved or DEFAULT_RESERVED_BLOCKS * 2 ** (32 - suffix)
        return cls(IPv4Network(cidr or DEFAULT_NETWORK), suffix, reserved)

    def check(self) -> None:
        network, size = self.network, self.network.num_addresses
        if network.prefixlen > LONGEST_SUFFIX:
            raise BadInput.at("CIDR", f"is too small: use a /{LONGEST_SUFFIX} or a larger network")
        roomy = network.prefixlen + 4
        if self.suffix < network.prefixlen:
            raise BadInput.at(
                "allocatableCIDRSuffix",
                f"makes each cluster's block a /{self.suffix}, which is larger than {network}; "
                f"try {min(roomy, LONGEST_SUFFIX)}",
            )
        if self.reserved > size:
            smaller_blocks = f", or pass 0 and set allocatableCIDRSuffix to {roomy}"
            raise BadInput.at(
                "numReservedIPsForNonClusterUse",
                f"keeps {self.reserved} addresses for devices, but {network} has {size}; "
                f"try {size // 2}{smaller_blocks if roomy <= LONGEST_SUFFIX else ''}",
            )
        if self.reserved <= FIRST_DEVICE:
            raise BadInput.at(
                "numReservedIPsForNonClusterUse",
                f"must be more than the {FIRST_DEVICE} addresses that the VPN keeps for itself",
            )

    @property
    def device_offsets(self) -> range:
        broadcast = self.network.num_addresses - 1
        return range(FIRST_DEVICE, min(self.reserved, broadcast))[:MAX_DEVICES]

    @property
    def block_offsets(self) -> range:
        """A block that is partly reserved goes to no cluster."""
        size = 2 ** (32 - self.suffix)
        return range(-(-self.reserved // size) * size, self.network.num_addresses, size)

    def address(self, offset: int) -> str:
        # Several times faster than `ipaddress`, and an allocation passes every taken address.
        return inet_ntoa((int(self.network.network_address) + offset).to_bytes(4))

    def free_addresses(self, taken: Container[str]) -> Iterator[str]:
        """Lowest first."""
        return (each for each in map(self.address, self.device_offsets) if each not in taken)

    def free_blocks(self, taken: Container[str]) -> Iterator[str]:
        """Lowest first."""
        blocks = (f"{self.address(offset)}/{self.suffix}" for offset in self.block_offsets)
        return (each for each in blocks if each not in taken)
