"""The wg-quick file of a device."""

from entities.base import Document
from entities.vpns.device import is_expired
from entities.vpns.vpn import GlobalVPN
from entities.vpns.wireguard import KEEPALIVE_SECONDS, Interface, Peer, render_config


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
    networks = [vpn.cidr, *vpn.further_networks]
    return render_config(
        Interface(private_key, f"{address}/32", dns=vpn.gateway_address if dns else None),
        [Peer(vpn.gateway_public_key, networks, vpn.known_endpoint, KEEPALIVE_SECONDS)],
    )
