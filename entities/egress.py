"""Which addresses the server may dial on a caller's behalf."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

# Link-local ranges hold most clouds' metadata services; the rest are the ones outside them.
NEVER_DIALLED = tuple(
    ip_network(block)
    for block in (
        "169.254.0.0/16",
        "fe80::/10",
        "fd00:ec2::/32",  # AWS
        "fd20:ce::254/128",  # Google Cloud
        "168.63.129.16/32",  # Azure
        "100.100.100.200/32",  # Alibaba Cloud
        "192.0.0.192/32",  # Oracle Cloud
        "0.0.0.0/8",  # reaches this machine under another name
        "::/128",
    )
)
UNROUTABLE = tuple(map(IPv4Network, ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4")))
"""No network that the server lays out may overlap these."""
_NAT64 = IPv6Network("64:ff9b::/96")


class EgressRefused(OSError):
    """An `OSError`, so that HTTP clients treat it as a failed connection to that address."""


@dataclass(frozen=True)
class EgressPolicy:
    allow_loopback: bool = False
    allow_only: tuple[IPv4Network | IPv6Network, ...] | None = None
    """When set, replaces the default rule, loopback included."""

    def check(self, address: str) -> None:
        """Refuse an IP address. Call it on what a name resolved to, just before connecting."""
        target = _unwrapped(ip_address(address))
        if target.is_multicast or any(target in block for block in NEVER_DIALLED):
            raise EgressRefused(
                f"{address} is a link-local, metadata or reserved address, which the server "
                "never dials"
            )
        if self.allow_only is not None:
            if not any(target in block for block in self.allow_only):
                raise EgressRefused(f"{address} is outside FLEETGRAPH_EGRESS_ALLOW; add it there")
        elif target.is_loopback and not self.allow_loopback:
            raise EgressRefused(
                f"{address} is the server's own machine, which a server that others can reach "
                "does not dial; FLEETGRAPH_EGRESS_ALLOW can permit it"
            )

    def check_host(self, host: str) -> None:
        """Refuse a literal address early. A name passes here and is checked once resolved."""
        try:
            ip_address(host)
        except ValueError:
            return
        self.check(host)

    def host_refusal(self, host: str) -> str | None:
        """What `check_host` would say."""
        try:
            self.check_host(host)
        except EgressRefused as refusal:
            return str(refusal)
        return None


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
