"""The interface of a cloud's own models, so that no other code needs to know the cloud.

A provider secret, a cluster's spec and a pool's spec each hold a block under the cloud's name, as
in `spec.aws`. Paths here start inside the block.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field

from entities.base import Deprecated, Document, Model
from entities.clouds.catalogue import type_named
from entities.clouds.cloud import CheckAccessOutput, InstanceType, Network
from entities.errors import BadInput, Violation
from entities.names import Line, Name

if TYPE_CHECKING:
    from entities.machines.machine import MachineSpec

NOTHING_TO_KEEP = "is the mask, but no value is stored yet; send the real one"
NoMachines = Annotated[dict[str, Any] | None, Deprecated("Machines are records of their own.")]
NoPoolMachines = Annotated[dict[str, Any] | None, Deprecated("Use the pool's `machines`.")]
DiskGib = Annotated[int, Field(ge=20, le=16_384)]


class SecretRef(Model):
    """Points to a provider secret."""

    name: Name
    """The secret's name."""
    namespace: Line | None = None
    """Ignored: secrets belong to the account."""


class SecretBlock(Model):
    MASKED: ClassVar[str]
    """A pattern for the paths that the timeline must never show."""
    KEY: ClassVar[str] = ""
    """The path to blame for credentials that the cloud rejects."""

    def needs_setup_after(self, before: Self) -> bool:
        """Whether these credentials cannot work until they have been stored."""
        return False


class ClusterBlock(Model):
    @abstractmethod
    def show_network(self, network: Network) -> None: ...

    @abstractmethod
    def show_secret(self, name: str, secret: Any) -> None:
        """After a move to another provider secret, of which `secret` is the `SecretBlock`."""


class ClusterBlockIn(Model):
    """It also has a `region`."""

    SECRET: ClassVar[str]
    """The path of the provider secret's name."""
    SIZE: ClassVar[str]
    """The path of the control plane's instance type."""
    DISK: ClassVar[str]
    """The path of its disks' size."""
    FIXED: ClassVar[tuple[str, ...]] = ()
    """What cannot change, besides the region."""
    DEFAULTS: ClassVar[Document]

    def wants_gpu(self) -> bool:
        return False

    @abstractmethod
    def planned(self, secret: Any, machine: "MachineSpec") -> ClusterBlock:
        """The block to store. `secret` is this cloud's `SecretBlock`."""


class PoolBlock(Model):
    @abstractmethod
    def show_network(self, network: Network | None) -> None: ...

    @abstractmethod
    def show_secret(self, name: str, secret: Any) -> None:
        """After a move to another provider secret, of which `secret` is the `SecretBlock`."""


class PoolBlockIn(Model):
    FIXED: ClassVar[tuple[str, ...]]
    """What cannot change, besides the zone."""
    SIZES: ClassVar[tuple[str, ...]]
    """What chooses the instance types."""
    DISK: ClassVar[str]
    """The path of the disks' size."""
    FIXED_WITH_GPU: ClassVar[tuple[str, ...]] = ()
    """What only matters, and so cannot change, for an on-demand size that has a GPU."""

    availability_zone: Line
    """The zone; blank to have one chosen."""

    @abstractmethod
    def is_spot(self) -> bool: ...

    @abstractmethod
    def named_types(self) -> dict[str, str]:
        """The instance types that it asks for, by the path of each."""

    @abstractmethod
    def planned(self, secret: Any, machine: "MachineSpec") -> PoolBlock:
        """The block to store. `secret` is this cloud's `SecretBlock`."""

    def wants_gpu(self) -> bool:
        return True

    def misplaced(self) -> Iterable[Violation]:
        """The fields that conflict with the others."""
        return ()

    def lacking(self) -> Iterable[Violation]:
        """The missing fields that a new pool requires. An update may omit them."""
        return ()

    def sizes(
        self, offered: Sequence[InstanceType], region: str
    ) -> tuple[list[InstanceType], list[Violation]]:
        """What the request allows in any zone, and what is wrong with it."""
        sizes, faults = {}, list[Violation]()
        for path, name in self.named_types().items():
            try:
                sizes[name] = type_named(offered, region, name, path)
            except BadInput as error:
                faults += error.violations
                continue
            if fault := self.unsuitable(sizes[name]):
                faults.append(Violation(path, f"{name} {fault}"))
        return list(sizes.values()), faults

    def unsuitable(self, size: InstanceType) -> str | None:
        is_refused = self.is_spot() and not size.supports_spot
        return "cannot run as a spot machine; choose another" if is_refused else None

    def preferred(self, sizes: list[InstanceType]) -> list[InstanceType]:
        """Those of the chosen zone's sizes that the pool uses, the best first."""
        return sizes


@dataclass(frozen=True, kw_only=True)
class Provider:
    """All that is known of a cloud without calling it. Its adapter, a `Cloud`, does the rest."""

    name: str
    title: str
    secret: type[SecretBlock]
    secret_in: type[Model]
    cluster: type[ClusterBlock]
    cluster_in: type[ClusterBlockIn]
    pool: type[PoolBlock]
    pool_in: type[PoolBlockIn]
    sealed_field: str
    """Its text in the sealed `CloudCredentials`."""
    check_output: type[CheckAccessOutput]
    check_description: str
    default_region: str
    """One that every account has, for questions that concern none."""
    disk_type: str
    has_global_images: bool = False
    has_zonal_subnets: bool = False
    has_regional_buckets: bool = False
    """Whether a call to a bucket must name its region."""
    can_balance_address: bool = False
    """Whether a load balancer can take over a machine's address, so that `dev` can become `HA`."""
    network_types: Sequence[str]
    """The types that make up a network. This and the next four hold `CloudResource.type` values."""
    balancer_types: Sequence[str]
    disk_resource_type: str
    global_types: Sequence[str] = ()
    """Those that belong to no region."""
    single_types: Sequence[str] = ()
    """Those that a site has one of, but that a crash can make twice."""
    registry_hosts: str
    """A pattern for its own registries, which alone get a login made from a provider secret."""
    registry_example: str

    @property
    def check_query(self) -> str:
        return f"infra_check{self.name.title()}Access"
