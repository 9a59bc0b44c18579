"""VPNs, and the blocks of their addresses that clusters hold."""

from ipaddress import IPv4Network

from pydantic import Field

from entities.base import Id, Model
from entities.records.kind import Kind
from entities.records.record import NamedRecord, Record
from entities.records.search import NamedSearch
from entities.records.visibility import Hidden
from entities.vpns.addresses import AddressPlan

VPN_NAME = "globalVPNName"
DEFAULT_VPN = "default"
DEFAULT_INTERFACE = "kl0"
GATEWAY_DEVICE, CLUSTER_LOCAL_DEVICE = "system-gateway", "system-cluster-local"
SYSTEM_DEVICES = frozenset({GATEWAY_DEVICE, CLUSTER_LOCAL_DEVICE})


class SystemDevice(Model):
    """An address that the VPN keeps for itself. It is not listed and cannot be deleted."""

    name: str
    """No other device may have this name."""
    ip_addr: str
    """The address."""


class GlobalVPN(NamedRecord):
    """A WireGuard network of devices and clusters around one gateway."""

    cidr: str = Field(alias="CIDR")
    """All its addresses."""
    allocatable_cidr_suffix: int = Field(alias="allocatableCIDRSuffix")
    """The prefix length of the block that each cluster gets."""
    num_reserved_ips: int = Field(alias="numReservedIPsForNonClusterUse")
    """How many addresses, from the start of `CIDR`, are for devices."""
    non_cluster_use_allowed_ips: list[str] = Field(
        default_factory=list, alias="nonClusterUseAllowedIPs"
    )
    """Further networks that devices send to the gateway, which forwards to them."""
    wg_interface: str
    """The name of the network interface."""
    gateway_device: SystemDevice = Field(alias="kloudliteGatewayDevice")
    """The gateway: the first address."""
    cluster_local_device: SystemDevice = Field(alias="kloudliteClusterLocalDevice")
    """The second address, which is given to nobody else."""
    gateway_public_key: str
    """The gateway's WireGuard public key. Its private key is the record's sealed part."""
    endpoint: str | None = None
    """The `HOST:PORT` that a caller gave for the gateway. It overrides `reportedEndpoint`."""
    reported_endpoint: str | None = None
    """The `HOST:PORT` that the gateway last published."""

    @property
    def gateway_address(self) -> str:
        return self.gateway_device.ip_addr

    @property
    def known_endpoint(self) -> str | None:
        """The address at which members reach the gateway."""
        return self.endpoint or self.reported_endpoint

    @property
    def further_networks(self) -> list[str]:
        """Those outside `CIDR`, for which packets leave the VPN at the gateway."""
        own = IPv4Network(self.cidr)
        listed = self.non_cluster_use_allowed_ips
        return [each for each in listed if not IPv4Network(each).overlaps(own)]

    @property
    def plan(self) -> AddressPlan:
        return AddressPlan.of(self.cidr, self.allocatable_cidr_suffix, self.num_reserved_ips)

    def why_no_block(self) -> str:
        name, blocks = self.metadata.name, len(self.plan.block_offsets)
        if not blocks:
            return f"The VPN {name!r} keeps its addresses for devices and has no block to give."
        return (
            f"The VPN {name!r} is full: other clusters hold its {blocks} block(s). When one of "
            "them is deleted, its block goes to the cluster that has waited longest."
        )


class ClusterBlock(Record):
    """A cluster's claim on a block. It is a record of its own so that an index keeps it unique,
    although any number of clusters may have no block."""

    global_vpn_name: str = Field(alias="globalVPNName")
    cidr: str
    cluster_name: str
    cluster_id: Id


class SearchGlobalVPNs(NamedSearch):
    """Filters for VPNs; all must match."""


VPNS = Kind(GlobalVPN, "VPN", "vpns", visibility=Hidden.FROM_GUESTS)
CLUSTER_BLOCKS = Kind(
    ClusterBlock,
    "block",
    "vpn_blocks",
    name_path="cidr",
    key=(VPN_NAME, "cidr"),
    orders={"_id": "_id"},
    index_prefixes=((VPN_NAME,),),
    lookups=(("clusterName",),),
    visibility=Hidden.FROM_GUESTS,
)
