"""The spec of a hosted control plane, and how it is exposed."""

import re
from datetime import datetime
from enum import StrEnum
from ipaddress import IPv4Address
from typing import Annotated

from pydantic import AfterValidator, Field

from entities.base import Model
from entities.kubernetes.quantity import to_units
from entities.names import Line, Name, host_name, is_name

MAX_REPLICAS, MAX_ETCD_MEMBERS = 20, 7
_SMALLEST_VOLUME = 256 * 1024**2
_IMAGE = re.compile(r"[a-z0-9][\w.:/-]*(@sha256:[0-9a-f]{64})?", re.ASCII)


def _image(text: str) -> str:
    if not _IMAGE.fullmatch(text):
        raise ValueError("must be an image reference such as registry.example.com/etcd:3.6.5")
    return text


def _odd(count: int) -> int:
    if count % 2 == 0:
        raise ValueError("must be odd: an even count survives no more failures than one fewer")
    return count


def _size(text: str) -> str:
    if (to_units(text) or 0) < _SMALLEST_VOLUME:
        raise ValueError("must be a quantity of at least 256Mi, such as 8Gi")
    return text


def _class_name(text: str) -> str:
    if len(text) > 253 or not all(map(is_name, text.split("."))):
        raise ValueError("must be the name of a StorageClass; leave it out for the default one")
    return text


def _address(text: str) -> str:
    try:
        address = IPv4Address(text)
    except ValueError:
        if "*" in text or text.replace(".", "").isdigit():
            raise ValueError("must be one IPv4 address or host name") from None
        return host_name(text)
    if address.is_unspecified or address.is_multicast:
        raise ValueError("must be an address that clients can connect to")
    return text


class HostedAccessType(StrEnum):
    """How the host cluster exposes an API server."""

    NODE_PORT = "NodePort"
    LOAD_BALANCER = "LoadBalancer"


class HostedComponent(Model):
    """One program of a hosted control plane."""

    replicas: int | None = Field(default=None, ge=1, le=MAX_REPLICAS)
    """How many copies run, up to 20. It can change."""
    image: Annotated[Line, AfterValidator(_image)] | None = None
    """Its image; the version's own by default, and null for a process. It can change."""


class HostedEtcd(HostedComponent):
    """Where a hosted cluster keeps its state."""

    replicas: Annotated[int, Field(ge=1, le=MAX_ETCD_MEMBERS), AfterValidator(_odd)] | None = None
    """1, 3, 5 or 7. It cannot change."""
    storage_class_name: Annotated[Line, AfterValidator(_class_name)] | None = None
    """The class of each member's volume; the host cluster's default by default."""
    storage_size: Annotated[Line, AfterValidator(_size)] | None = None
    """The size of each member's volume; `8Gi` by default."""


class HostedAccess(Model):
    """How clients and workers reach a hosted API server."""

    type: HostedAccessType | None = None
    """The type of its Service; `NodePort` by default."""
    address: Annotated[Line, AfterValidator(_address)] | None = None
    """An IPv4 address or host name; a node's or the load balancer's by default. It can change."""
    port: int | None = Field(default=None, ge=1, le=65535)
    """The node port, the load balancer's port, or a process's port. Chosen if left out."""


class HostedSpec(Model):
    """A control plane that runs as pods of another cluster, or as processes of this server."""

    host_cluster: Name | None = None
    """The cluster whose pods run it. Without one, it runs on the server's machine."""
    etcd: HostedEtcd | None = None
    """etcd. With k3s, its storage settings are those of the server's volume."""
    api_server: HostedComponent | None = None
    """The API server. With k3s, the one server."""
    controller_manager: HostedComponent | None = None
    """The controller manager."""
    scheduler: HostedComponent | None = None
    """The scheduler."""
    access: HostedAccess | None = None
    """How the API server is reached."""


class HostedPort(Model):
    """A port that a hosted control plane listens on."""

    name: str
    """What listens there; `api` for the API server."""
    port: int
    """Its number."""


class HostedStatus(Model):
    """Where a hosted control plane runs."""

    endpoint: str
    """The API server's URL."""
    ports: list[HostedPort]
    """Its ports on the host cluster, or on the server's loopback address."""
    namespace: str | None = None
    """The namespace of its pods in the host cluster."""
    certificates_expire_at: datetime | None = None
    """When the first of its components' certificates expires. They are renewed well before."""
