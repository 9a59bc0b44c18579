"""The devices of a VPN: laptops, phones and machines, each with one address and one key."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from entities.base import Document, Model, now
from entities.names import Line
from entities.records.kind import NAME, Kind
from entities.records.record import MetadataIn, NamedRecord
from entities.records.search import Matches, MatchFilterIn, NamedSearch
from entities.records.visibility import Hidden
from entities.vpns.vpn import VPN_NAME, GlobalVPN
from entities.vpns.wireguard import KEEPALIVE_SECONDS, Interface, Peer, PublicKey, render_config


class GlobalVPNDevice(NamedRecord):
    """A device in a VPN. Whoever created it owns it."""

    global_vpn_name: str = Field(alias="globalVPNName")
    """The VPN that the device belongs to."""
    ip_addr: str
    """Its address in the VPN, which it keeps until it is deleted."""
    public_key: str
    """Its WireGuard public key."""
    brings_own_key: bool = False
    """True when the server has never seen its private key."""
    creation_method: str | None = None
    """What its creator said made it, such as `cli`."""
    expires_at: datetime | None = None
    """When the gateway stops accepting it. It keeps its address, and can be extended."""
    last_handshake_at: datetime | None = None
    """When the gateway last completed a handshake with it; every two minutes while connected."""
    public_endpoint: str | None = None
    """The address and port that the gateway last heard it from."""


def is_expired(expires_at: datetime | None) -> bool:
    return expires_at is not None and expires_at <= now()


class GlobalVPNDeviceIn(Model):
    """A device to create or change."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name, which is unique in the VPN, and labels."""
    global_vpn_name: Line = Field(alias="globalVPNName")
    """The VPN. Empty means `default`, which is created when first needed."""
    creation_method: Line | None = None
    """Free text that lists can be filtered by."""
    public_key: PublicKey | None = None
    """The device's own key, so that its private key never leaves it. Without one, the server
    makes the pair. Change it with `infra_rotateGlobalVPNDeviceKey`."""
    expires_in_seconds: int | None = Field(default=None, ge=0, le=2**31 - 1)
    """Sets `expiresAt`, counting from now. 0 means never, which is a new device's default."""


class SearchGlobalVPNDevices(NamedSearch):
    """Filters for devices; all must match."""

    creation_method: Annotated[MatchFilterIn | None, Matches("creationMethod")] = None
    """Matches `creationMethod`."""
    owner: Annotated[MatchFilterIn | None, Matches("createdBy.userId")] = None
    """Matches `createdBy.userId`."""


def why_no_config(vpn: GlobalVPN, device: Document) -> str | None:
    name = vpn.metadata.name
    if is_expired(device.get("expiresAt")):
        return "The device has expired. Extend it by updating it with `expiresInSeconds`."
    if not vpn.known_endpoint:
        return (
            f"The VPN {name!r} has no endpoint yet. Start its gateway with `fleetgraph gateway`, "
            "or set `endpoint` with infra_updateGlobalVPN."
        )
    return None


def device_config(vpn: GlobalVPN, address: str, private_key: str | None, *, dns: bool) -> str:
    """The device's wg-quick file."""
    networks = [vpn.cidr, *vpn.further_networks]
    return render_config(
        Interface(private_key, f"{address}/32", dns=vpn.gateway_address if dns else None),
        [Peer(vpn.gateway_public_key, networks, vpn.known_endpoint, KEEPALIVE_SECONDS)],
    )


VPN_DEVICES = Kind(
    GlobalVPNDevice,
    "device",
    "vpn_devices",
    key=(VPN_NAME, NAME),
    unique=((VPN_NAME, "ipAddr"), (VPN_NAME, "publicKey")),
    index_prefixes=((VPN_NAME,),),
    heartbeats=frozenset({"lastHandshakeAt", "publicEndpoint"}),
    visibility=Hidden.FROM_GUESTS,
)
