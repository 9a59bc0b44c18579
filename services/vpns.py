"""Creating, changing and deleting VPNs."""

from entities.vpn import GlobalVPN
from entities.wireguard import WireGuardSecret
from services.backend import Backend


def hub_private_key(backend: Backend, vpn: GlobalVPN) -> str:
    secret = backend.keys.open(vpn, WireGuardSecret)
    assert secret is not None
    return secret.private_key
