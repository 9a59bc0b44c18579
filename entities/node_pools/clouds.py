"""The part of a node pool's spec that belongs to its cloud."""

import re
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from entities.base import Deprecated, Model
from entities.errors import BadInput
from entities.managed_clusters.clouds import GCPServiceAccount, GcpVPCParams, SecretRef
from entities.names import Line

MAX_LISTED_TYPES = 100

_NUMBER = re.compile(r"\d{1,9}(\.\d{0,20})?|\.\d{1,20}", re.ASCII)
_Machines = Annotated[dict[str, Any] | None, Deprecated("Use the pool's `machines`.")]


def _checked_number(text: str) -> str:
    """In one spelling, so that resending "2.0" for "2" is no change."""
    if not _NUMBER.fullmatch(text := text.strip()):
        raise ValueError('must be a number as a string, such as "2" or "0.5"')
    return f"{Decimal(text).normalize():f}"


def _dropped(_nodes: object) -> None:
    return None


_Number = Annotated[str, AfterValidator(_checked_number)]
_NoMachines = Annotated[_Machines, AfterValidator(_dropped)]


class AWSPoolType(StrEnum):
    """`ec2` machines are on demand. `spot` ones cost less, and AWS may take them back."""

    EC2 = "ec2"
    SPOT = "spot"


class GCPPoolType(StrEnum):
    """`STANDARD` machines are on demand. `SPOT` ones cost less, and Google may take them back."""

    SPOT = "SPOT"
    STANDARD = "STANDARD"


class MinMaxFloat(Model):
    """A range of numbers, with both its ends."""

    min: _Number
    """The lower end, such as `"2"`."""
    max: _Number
    """The upper end."""

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if float(self.min) > float(self.max):
            raise BadInput.at("max", f"must be at least min, which is {self.min}")
        return self

    def holds(self, number: float) -> bool:
        return float(self.min) <= number <= float(self.max)


class AwsEC2PoolConfig(Model):
    """On-demand machines."""

    instance_type: Line
    """Their size."""
    nodes: _NoMachines = None
    """Ignored, and always null."""


class AwsSpotCpuNode(Model):
    """Spot machines of any `amd64` size within ranges, without GPUs."""

    vcpu: MinMaxFloat
    """Their virtual CPUs."""
    memory_per_vcpu: MinMaxFloat | None = None
    """Their GiB of memory for each virtual CPU."""


class AwsSpotGpuNode(Model):
    """Spot machines with NVIDIA GPUs."""

    instance_types: list[Line] = Field(min_length=1, max_length=MAX_LISTED_TYPES)
    """Their sizes, the preferred one first."""


class AwsSpotPoolConfigIn(Model):
    """Spot machines: either `cpuNode` or `gpuNode`."""

    cpu_node: AwsSpotCpuNode | None = None
    """Sizes by range."""
    gpu_node: AwsSpotGpuNode | None = None
    """Sizes with GPUs, by name."""
    nodes: _NoMachines = None
    """Ignored, and always null."""


class AwsSpotPoolConfig(AwsSpotPoolConfigIn):
    """Spot machines."""

    spot_fleet_tagging_role_name: Annotated[str, Deprecated("No Spot Fleet is used.")] = ""
    """Always empty."""


class AWSNodePoolConfigIn(Model):
    """A pool on AWS. None of it can change later."""

    availability_zone: Line
    """The zone; blank to have one chosen."""
    pool_type: AWSPoolType
    """Whether `ec2Pool` or `spotPool` applies."""
    nvidia_gpu_enabled: bool
    """Set up NVIDIA GPUs, if the size has any. `gpuNode` implies it."""
    ec2_pool: AwsEC2PoolConfig | None = Field(default=None, alias="ec2Pool")
    """For `ec2`."""
    spot_pool: AwsSpotPoolConfigIn | None = None
    """For `spot`."""


class AWSNodePoolConfig(Model):
    """A pool on AWS."""

    region: str
    """The region."""
    availability_zone: str
    """The zone."""
    pool_type: AWSPoolType
    """Whether `ec2Pool` or `spotPool` applies."""
    nvidia_gpu_enabled: bool
    """As it was given. It has no effect on sizes without a GPU."""
    ec2_pool: AwsEC2PoolConfig | None = Field(default=None, alias="ec2Pool")
    """Set for `ec2`."""
    spot_pool: AwsSpotPoolConfig | None = None
    """Set for `spot`."""
    root_volume_size: int
    """The size of each boot disk in GiB."""
    root_volume_type: str = "gp3"
    """The type of the boot disks."""
    iam_instance_profile_role: str | None = None
    """The machines' instance profile."""
    vpc_id: str = ""
    """The VPC; empty until it exists."""
    vpc_subnet_id: str = ""
    """The subnet; empty until it exists."""


class GCPNodePoolConfigIn(Model):
    """A pool on Google Cloud. None of it can change later."""

    availability_zone: Line
    """The zone; blank to have one chosen."""
    machine_type: Line
    """The machines' size. NVIDIA GPUs that come with it are set up."""
    pool_type: GCPPoolType
    """On demand or spot."""


class GCPNodePoolConfig(Model):
    """A pool on Google Cloud."""

    credentials: SecretRef
    """The provider secret."""
    gcp_project_id: str = Field(alias="gcpProjectID")
    """The project of the secret's key."""
    region: str
    """The region."""
    availability_zone: str
    """The zone."""
    machine_type: str
    """The machines' size."""
    pool_type: GCPPoolType
    """On demand or spot."""
    boot_volume_size: int
    """The size of each boot disk in GiB."""
    boot_volume_type: str = "pd-ssd"
    """The type of the boot disks."""
    service_account: GCPServiceAccount = Field(default_factory=GCPServiceAccount)
    """The identity of the machines."""
    vpc: GcpVPCParams | None = None
    """The network, once it exists."""
    nodes: _Machines = None
    """Always null."""
