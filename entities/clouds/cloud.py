"""The requests and results that all clouds share."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Self
from urllib.parse import urlsplit

from entities.base import Model
from entities.errors import OutsideError

API_PORT = 6443
KUBELET_PORT = 10250
WIREGUARD_PORT = 51820
DISK_GIB, GPU_DISK_GIB = 50, 80
ANYWHERE = "0.0.0.0/0"


def is_web_address(url: str) -> bool:
    """Whether this is an http or https URL with a host, a usable port and no login."""
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and parts.username is None
        )
    except ValueError:
        return False


class CloudFailure(StrEnum):
    PENDING = "PENDING"
    """Nothing is wrong: something is still being made, removed or becoming visible."""
    TRANSIENT = "TRANSIENT"
    """Throttling, an outage or a lost answer."""
    CAPACITY = "CAPACITY"
    """A quota is used up, or the zone has no capacity for this instance type."""
    CREDENTIALS = "CREDENTIALS"
    PERMISSION = "PERMISSION"
    INVALID = "INVALID"
    """The cloud will never accept this request."""


class CloudError(OutsideError):
    """Its message names the cause and the remedy, and is fit for viewers."""

    def __init__(self, failure: CloudFailure, message: str) -> None:
        super().__init__(message)
        self.failure: CloudFailure = failure
        self.is_pending = failure is CloudFailure.PENDING
        self.is_permanent = failure is CloudFailure.INVALID


def invalid(message: str) -> CloudError:
    return CloudError(CloudFailure.INVALID, message)


@dataclass(frozen=True)
class AccessCheck:
    ok: bool
    identity: str | None = None
    reason: str | None = None
    retryable: bool = False
    """The cloud could not be reached or throttled the call, so the credentials may be fine."""

    @classmethod
    def refused(cls, reason: str) -> Self:
        return cls(ok=False, reason=reason)

    @classmethod
    def unanswered(cls, reason: str) -> Self:
        return cls(ok=False, reason=reason, retryable=True)


class CheckAccessOutput(Model):
    result: bool
    """True when they work."""
    identity: str | None = None
    """Whom the cloud takes them for."""
    reason: str | None = None
    """Why they do not work."""
    retryable: bool = False
    """True when the cloud did not answer, so the credentials may be fine."""


@dataclass(frozen=True)
class Owner:
    """Every resource carries these, so that it can be found without any record of it."""

    installation_id: str
    account_name: str
    cluster_id: str
    cluster_name: str

    def resource(
        self, provider: str, region: str, kind: str, id_: str, blocked_by: str | None = None
    ) -> "CloudResource":
        where = {"provider": provider, "region": region, "type": kind, "id": id_}
        return CloudResource.model_validate(asdict(self) | where | {"blocked_by": blocked_by})


class Region(Model):
    """A cloud region."""

    name: str
    """Its name, such as `eu-west-1`."""
    zones: list[str]
    """Its zones that can be used."""


class InstanceType(Model):
    """A size of machine."""

    name: str
    """Its name, such as `t3.medium`."""
    vcpus: int
    """Its virtual CPUs."""
    memory_mib: int
    """Its memory in MiB."""
    gpus: int = 0
    """Its NVIDIA GPUs."""
    architecture: str
    """`amd64` or `arm64`."""
    supports_spot: bool = True
    """Whether it can run as a spot machine."""
    zones: list[str]
    """The region's zones that offer it."""


class Endpoint(StrEnum):
    """What gives the API server its stable address."""

    NONE = "none"
    """The site holds only workers."""
    ADDRESS = "address"
    LOAD_BALANCER = "load_balancer"


@dataclass(frozen=True)
class NetworkPlan:
    cidr: str
    """A /16 for the machines."""
    zones: tuple[str, ...]
    """May grow between calls; a zone keeps the subnet that it has."""
    endpoint: Endpoint


class Network(Model):
    id: str
    subnets: dict[str, str]
    """By zone."""
    endpoint: str | None = None
    """An IP address or a host name."""
    details: dict[str, str]
    """Further values that the adapter needs in later calls."""


@dataclass(frozen=True)
class Firewall:
    """Besides these, machines of one network reach each other, and anyone reaches WireGuard."""

    api_sources: tuple[str, ...]
    kubelet_sources: tuple[str, ...]
    """Control-plane machines in other networks."""

    def admits(self, address: str | None) -> bool:
        """To the API server."""
        return not {ANYWHERE, f"{address}/32"}.isdisjoint(self.api_sources)


@dataclass(frozen=True)
class MachinePlan:
    name: str
    """Unique for all time, and stored before the launch: it is the launch's idempotency key."""
    is_control_plane: bool
    zone: str
    instance_type: str
    image: str
    spot: bool
    disk_gib: int
    disk_type: str
    user_data: str


class InstanceState(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    STOPPED = "stopped"
    ENDING = "ending"


@dataclass(frozen=True)
class Instance:
    """A machine as the cloud shows it. One that has ended is not shown."""

    name: str
    id: str
    zone: str
    instance_type: str
    state: InstanceState
    private_address: str | None = None
    public_address: str | None = None


class CloudResource(Model):
    """Something in a cloud account that fleetgraph created."""

    provider: str
    """`aws` or `gcp`."""
    region: str
    """Its region, or `global`."""
    type: str
    """What it is, such as `instance` or `subnet`."""
    id: str
    """The cloud's id or name for it."""
    account_name: str
    """The account of the cluster that it was created for."""
    cluster_id: str
    """That cluster's id."""
    cluster_name: str
    """That cluster's name."""
    blocked_by: str | None = None
    """Why the last attempt to delete it failed."""
