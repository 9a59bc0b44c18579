"""WireGuard's keys, endpoints and configuration files.

wg-quick runs a file's `PostUp` lines as root. So a configuration holds no free text: every value
is parsed into a key, an address, a number or a host name, and written from what was parsed.
"""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Interface, IPv4Network, IPv6Address
from typing import Annotated

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from pydantic import AfterValidator, Field, StringConstraints

from entities.base import Model
from entities.names import host_name

KEEPALIVE_SECONDS = 25
KEY_PLACEHOLDER = "REPLACE_WITH_YOUR_PRIVATE_KEY"
"""Written in a configuration in place of a private key that the server does not have."""

# 32 bytes leave two spare bits in the last letter, and wg wants them to be zero.
_KEY = re.compile(r"[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=")
_ENDPOINT = re.compile(r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[^:*\s]+)):(?P<port>[0-9]{1,5})")
_INTERFACE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}")
_PROBE = X25519PrivateKey.from_private_bytes(bytes(range(32)))


class WireGuardSecret(Model):
    """The sealed part of a record that has a key pair."""

    private_key: str = Field(repr=False)


@dataclass(frozen=True)
class KeyPair:
    private_key: str = field(repr=False)
    public_key: str


def new_key_pair() -> KeyPair:
    private_key = base64.b64encode(X25519PrivateKey.generate().private_bytes_raw()).decode()
    return KeyPair(private_key, public_key_of(private_key))


def public_key_of(private_key: str) -> str:
    key = X25519PrivateKey.from_private_bytes(base64.b64decode(_checked_key(private_key)))
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def checked_public_key(text: str) -> str:
    key = _checked_key(text)
    try:
        _PROBE.exchange(X25519PublicKey.from_public_bytes(base64.b64decode(key)))
    except ValueError:
        raise ValueError("belongs to no private key; make one with `wg genkey`") from None
    return key


def _checked_key(text: str) -> str:
    if not _KEY.fullmatch(key := text.strip()):
        raise ValueError("must be a WireGuard key: 44 characters of base64, as `wg pubkey` prints")
    return key


def checked_endpoint(text: str) -> str:
    """The canonical form of `HOST:PORT`."""
    advice = "must be HOST:PORT, such as vpn.example.com:51820 or [2001:db8::1]:51820"
    found = _ENDPOINT.fullmatch(text.strip())
    if not found or not 1 <= int(found["port"]) <= 65535:
        raise ValueError(advice)
    try:
        host = f"[{IPv6Address(found['v6'])}]" if found["v6"] else _host(found["host"])
    except ValueError:
        raise ValueError(advice) from None
    if host in ("0.0.0.0", "[::]"):
        raise ValueError("must be an address that devices can reach, not the one to listen on")
    return f"{host}:{int(found['port'])}"


def _host(text: str) -> str:
    try:
        return str(IPv4Address(text))
    except ValueError:
        return host_name(text)


def checked_interface_name(text: str) -> str:
    if not _INTERFACE_NAME.fullmatch(text):
        raise ValueError(
            "must be 1 to 15 letters, digits, dots, hyphens or underscores, "
            "and start with a letter or digit"
        )
    return text


_Short = Annotated[str, StringConstraints(max_length=300)]
PublicKey = Annotated[_Short, AfterValidator(checked_public_key)]
Endpoint = Annotated[_Short, AfterValidator(checked_endpoint)]


@dataclass(frozen=True)
class Interface:
    """`address` and `dns` are wg-quick's own. Leave them out of a file for `wg syncconf`."""

    private_key: str | None = field(repr=False)
    """None writes `KEY_PLACEHOLDER` instead."""
    address: str | None = None
    """With its prefix length."""
    listen_port: int | None = None
    dns: str | None = None


@dataclass(frozen=True)
class Peer:
    public_key: str
    allowed_ips: Sequence[str]
    endpoint: str | None = None
    keepalive: int | None = None


def render_config(interface: Interface, peers: Iterable[Peer]) -> str:
    """Raises `ValueError` for a value that is not what its setting takes."""
    key = interface.private_key
    own = _section(
        "Interface",
        PrivateKey=KEY_PLACEHOLDER if key is None else _checked_key(key),
        Address=interface.address and IPv4Interface(interface.address),
        ListenPort=interface.listen_port and int(interface.listen_port),
        DNS=interface.dns and IPv4Address(interface.dns),
    )
    return "\n".join([own, *map(_peer_section, peers)])


def _peer_section(peer: Peer) -> str:
    return _section(
        "Peer",
        PublicKey=_checked_key(peer.public_key),
        AllowedIPs=", ".join(str(IPv4Network(each)) for each in peer.allowed_ips),
        Endpoint=peer.endpoint and checked_endpoint(peer.endpoint),
        PersistentKeepalive=peer.keepalive and int(peer.keepalive),
    )


def _section(title: str, **settings: object) -> str:
    lines = (f"{name} = {value}\n" for name, value in settings.items() if value)
    return f"[{title}]\n{''.join(lines)}"
