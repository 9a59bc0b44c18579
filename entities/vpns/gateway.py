"""Gateways: the hub of a VPN, and the one through which each cluster joins it."""

import re
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import Field

from entities.base import Id, Internal, Model
from entities.names import Line
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden
from entities.vpns.vpn import VPN_NAME

CREDENTIAL_PREFIX = "fgw_"
_CREDENTIAL = re.compile(rf"{CREDENTIAL_PREFIX}(?P<id>[0-9a-f]{{24}})_[A-Za-z0-9_-]{{43}}")


class VPNGateway(Record):
    """A VPN's hub, or a cluster's link to it. It exists from when its credential is issued."""

    global_vpn_name: str = Field(alias="globalVPNName")
    """The VPN."""
    cluster_name: str | None = None
    """The cluster that it connects; null for the hub."""
    address: str
    """Its own address in the VPN, which answers pings."""
    last_seen_at: datetime | None = None
    """When it last reported to the server, which it does every 15 seconds."""
    endpoint: str | None = None
    """The `HOST:PORT` that a hub published, or that the hub last heard a cluster's gateway from."""
    last_handshake_at: datetime | None = None
    """When a cluster's gateway last completed a handshake with the hub; null for the hub."""
    stopped: Annotated[bool, Internal] = False
    public_key: Annotated[str | None, Internal] = None
    digest: Annotated[str, Internal]
    vpn_id: Annotated[Id, Internal]
    cluster_id: Annotated[Id | None, Internal] = None


class CredentialRequest(Model):
    gvpn: Line | None = None
    """The VPN whose hub it is for; `default` by default, which is created when first needed."""
    cluster_name: Line | None = None
    """Makes it the credential of this cluster's gateway instead."""
    rotate: bool = False
    """Replace the credential if there is one. The gateway that uses it stops."""
    rotate_key: bool = False
    """Also replace the VPN's key pair, which a hub holds. Every device then needs its
    configuration again; clusters' gateways follow by themselves."""


class VPNGatewayCredential(Model):
    """What `fleetgraph gateway` runs with. It is good for nothing else."""

    secret: str
    """Give it as `FLEETGRAPH_GATEWAY_CREDENTIAL`. It cannot be read again."""
    gateway: VPNGateway
    """The gateway that it belongs to."""


def new_credential(gateway_id: str) -> str:
    return f"{CREDENTIAL_PREFIX}{gateway_id}_{secrets.token_urlsafe(32)}"


def gateway_id_in(credential: str) -> str | None:
    found = _CREDENTIAL.fullmatch(credential)
    return found["id"] if found else None


VPN_GATEWAYS = Kind(
    VPNGateway,
    "gateway",
    "vpn_gateways",
    name_path="displayName",
    key=(VPN_NAME, "clusterName"),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)
