"""The block of a node pool on AWS, and the choice of its instance types."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from entities.base import Deprecated, Document, Model
from entities.clouds import blocks
from entities.clouds.aws.secret import AWSSecretCredentials
from entities.clouds.blocks import NoPoolMachines
from entities.clouds.cloud import InstanceType, Network
from entities.errors import BadInput, Violation
from entities.names import Line

if TYPE_CHECKING:
    from entities.machines.machine import MachineSpec

MAX_LISTED_TYPES = 100
_NUMBER = re.compile(r"\d{1,9}(\.\d{0,20})?|\.\d{1,20}", re.ASCII)
_SMALLEST_WORKER_MIB = 1024
_ALTERNATIVES_PER_SHAPE = 4
_EVERYDAY_FAMILY = re.compile(r"[cmrt](?P<generation>\d+)[a-z-]*\.(?!metal)")


def _checked_number(text: str) -> str:
    """In one spelling, so that resending "2.0" for "2" is no change."""
    if not _NUMBER.fullmatch(text := text.strip()):
        raise ValueError('must be a number as a string, such as "2" or "0.5"')
    return f"{Decimal(text).normalize():f}"


_Ignored = Annotated[NoPoolMachines, AfterValidator(lambda _: None)]
_Number = Annotated[str, AfterValidator(_checked_number)]


def machine_fields(secret: AWSSecretCredentials, machine: "MachineSpec") -> Document:
    return {
        "iamInstanceProfileRole": secret.cf_param_instance_profile_name,
        "rootVolumeSize": machine.disk_gib,
        "rootVolumeType": machine.disk_type,
    }


class AWSPoolType(StrEnum):
    """`ec2` machines are on demand. `spot` ones cost less, and AWS may take them back."""

    EC2 = "ec2"
    SPOT = "spot"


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
    nodes: _Ignored = None
    """Ignored, and always null."""


class AwsSpotCpuNode(Model):
    """Spot machines of any `amd64` size within ranges, without GPUs."""

    vcpu: MinMaxFloat
    """Their virtual CPUs."""
    memory_per_vcpu: MinMaxFloat | None = None
    """Their GiB of memory for each virtual CPU."""

    def admits(self, size: InstanceType) -> bool:
        per_vcpu = self.memory_per_vcpu
        return (
            size.supports_spot
            and size.architecture == "amd64"
            and not size.gpus
            and size.memory_mib >= _SMALLEST_WORKER_MIB
            and self.vcpu.holds(size.vcpus)
            and (per_vcpu is None or per_vcpu.holds(size.memory_mib / 1024 / size.vcpus))
        )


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
    nodes: _Ignored = None
    """Ignored, and always null."""


class AwsSpotPoolConfig(AwsSpotPoolConfigIn):
    """Spot machines."""

    spot_fleet_tagging_role_name: Annotated[str, Deprecated("No Spot Fleet is used.")] = ""
    """Always empty."""


class AWSNodePoolConfig(blocks.PoolBlock):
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

    def show_network(self, network: Network | None) -> None:
        self.vpc_id = network.id if network else ""
        self.vpc_subnet_id = network.subnets.get(self.availability_zone, "") if network else ""

    def show_secret(self, name: str, secret: AWSSecretCredentials) -> None:
        self.iam_instance_profile_role = secret.cf_param_instance_profile_name


class AWSNodePoolConfigIn(blocks.PoolBlockIn):
    """A pool on AWS. A change of its sizes or disk replaces its machines."""

    FIXED = ("poolType",)
    DISK = "rootVolumeSize"
    SIZES = (
        *("ec2Pool.instanceType", "spotPool.cpuNode.vcpu"),
        *("spotPool.cpuNode.memoryPerVcpu", "spotPool.gpuNode.instanceTypes"),
    )
    FIXED_WITH_GPU = ("nvidiaGpuEnabled",)

    pool_type: AWSPoolType
    """Whether `ec2Pool` or `spotPool` applies."""
    nvidia_gpu_enabled: bool
    """Set up NVIDIA GPUs, if the size has any. `gpuNode` implies it."""
    ec2_pool: AwsEC2PoolConfig | None = Field(default=None, alias="ec2Pool")
    """For `ec2`."""
    spot_pool: AwsSpotPoolConfigIn | None = None
    """For `spot`."""
    root_volume_size: blocks.DiskGib | None = None
    """The size of each boot disk in GiB; 50 by default, and 80 with a GPU."""

    def is_spot(self) -> bool:
        return self.pool_type is AWSPoolType.SPOT

    def wants_gpu(self) -> bool:
        return self.is_spot() or self.nvidia_gpu_enabled

    def misplaced(self) -> Iterator[Violation]:
        if self.ec2_pool if self.is_spot() else self.spot_pool:
            path = "ec2Pool" if self.is_spot() else "spotPool"
            yield Violation(path, f"does not belong in a pool of the type {self.pool_type}")

    def lacking(self) -> Iterator[Violation]:
        spot = self.spot_pool
        if not (self.is_spot() or self.ec2_pool):
            yield Violation("ec2Pool", "is required when poolType is ec2")
        elif self.is_spot() and (not spot or bool(spot.cpu_node) == bool(spot.gpu_node)):
            yield Violation("spotPool", "needs either cpuNode or gpuNode")

    def named_types(self) -> dict[str, str]:
        if self.spot_pool and self.spot_pool.gpu_node:
            names = enumerate(self.spot_pool.gpu_node.instance_types)
            return {f"spotPool.gpuNode.instanceTypes.{index}": name for index, name in names}
        return {"ec2Pool.instanceType": self.ec2_pool.instance_type} if self.ec2_pool else {}

    def sizes(
        self, offered: Sequence[InstanceType], region: str
    ) -> tuple[list[InstanceType], list[Violation]]:
        if not (self.spot_pool and self.spot_pool.cpu_node):
            return super().sizes(offered, region)
        if matching := list(filter(self.spot_pool.cpu_node.admits, offered)):
            return matching, []
        advice = "widen the ranges; infra_listInstanceTypes lists the sizes"
        fault = f"matches no amd64 spot type of {region} with 1 GiB or more; {advice}"
        return [], [Violation("spotPool.cpuNode", fault)]

    def unsuitable(self, size: InstanceType) -> str | None:
        if self.is_spot() and size.supports_spot and not size.gpus:
            return "has no NVIDIA GPU; use cpuNode for such sizes"
        return super().unsuitable(size)

    def preferred(self, sizes: list[InstanceType]) -> list[InstanceType]:
        return shortlist(sizes) if self.spot_pool and self.spot_pool.cpu_node else sizes

    def planned(self, secret: AWSSecretCredentials, machine: "MachineSpec") -> AWSNodePoolConfig:
        chosen = {"region": machine.place.region, "availabilityZone": machine.zone}
        fields = self.document() | chosen | machine_fields(secret, machine)
        return AWSNodePoolConfig.model_validate(fields)


def shortlist(sizes: Sequence[InstanceType]) -> list[InstanceType]:
    """A few of each shape, the smallest and newest first, as a stand-in for the cheapest.

    Bare metal and the families for storage or accelerators cost far more for the same shape, so
    they are only taken when nothing else matches.
    """
    generations = [(size, _generation(size)) for size in sizes]
    everyday = [each for each in generations if each[1]] or generations
    everyday.sort(key=lambda each: (each[0].vcpus, each[0].memory_mib, -each[1], each[0].name))
    seen: Counter[tuple[int, int]] = Counter()
    chosen = []
    for size, _ in everyday:
        seen[size.vcpus, size.memory_mib] += 1
        if seen[size.vcpus, size.memory_mib] <= _ALTERNATIVES_PER_SHAPE:
            chosen.append(size)
    return chosen


def _generation(size: InstanceType) -> int:
    found = _EVERYDAY_FAMILY.match(size.name)
    return int(found["generation"]) if found else 0
