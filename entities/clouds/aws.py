"""Amazon Web Services: its blocks in provider secrets, clusters and pools, and their rules."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from entities.base import Deprecated, Document, Model
from entities.clouds import blocks
from entities.clouds.blocks import NoMachines, NoPoolMachines, SecretRef
from entities.clouds.cloud import CheckAccessOutput, InstanceType, Network
from entities.errors import BadInput, Violation
from entities.names import Line

if TYPE_CHECKING:
    from entities.machines.machine import MachineSpec

MAX_LISTED_TYPES = 100
REGION = r"[a-z]{2,4}(?:-[a-z]{2,12}){1,2}-[0-9]{1,2}"

_NUMBER = re.compile(r"\d{1,9}(\.\d{0,20})?|\.\d{1,20}", re.ASCII)
_SMALLEST_WORKER_MIB = 1024
_ALTERNATIVES_PER_SHAPE = 4
_EVERYDAY_FAMILY = re.compile(r"[cmrt](?P<generation>\d+)[a-z-]*\.(?!metal)")


@dataclass(frozen=True)
class AwsKeys:
    access_key: str
    secret_key: str = field(repr=False)


@dataclass(frozen=True)
class AwsRole:
    role_arn: str
    external_id: str = field(repr=False)


@dataclass(frozen=True)
class AwsBroker:
    """The identity that signs `AssumeRole`, configured by the operator and used for that alone."""

    keys: AwsKeys
    arn: str


class AwsAuthMechanism(StrEnum):
    """How the server signs in to an AWS account."""

    ASSUME_ROLE = "assume_role"
    SECRET_KEYS = "secret_keys"


class AWSAuthSecretKeys(Model):
    """An IAM user's access key."""

    access_key: str = ""
    """The access key id; empty until keys are given."""
    secret_key: str = ""
    """`********`, or empty until keys are given."""
    cf_param_user_name: str
    """The user that the CloudFormation stack creates."""


class AWSAssumeRoleParams(Model):
    """A role that the server assumes."""

    aws_account_id: str
    """The AWS account that holds the role."""
    role_arn: str = Field(alias="roleARN")
    """The role, which the CloudFormation stack creates."""
    external_id: str = Field(alias="externalID")
    """The value that the role's trust policy must require."""
    cf_param_trusted_arn: str = Field(alias="cfParamTrustedARN")
    """The identity that the role must trust."""


class AWSSecretCredentials(blocks.SecretBlock):
    """Access to an AWS account."""

    MASKED = "*.secretKey"

    auth_mechanism: AwsAuthMechanism
    """How the server signs in."""
    auth_secret_keys: AWSAuthSecretKeys | None = None
    """Set for `secret_keys`."""
    assume_role_params: AWSAssumeRoleParams | None = None
    """Set for `assume_role`."""
    cf_param_stack_name: str
    """The CloudFormation stack that sets the account up."""
    cf_param_role_name: str
    """The role that the stack creates for `assume_role`."""
    cf_param_instance_profile_name: str
    """The instance profile that the stack creates for nodes."""

    def needs_setup_after(self, before: Self) -> bool:
        # A role can be made only once its secret has been given an external id.
        return bool(self.assume_role_params and not before.assume_role_params)


def _key_text(text: str) -> str:
    if not re.fullmatch(r"[!-~]*", text) or re.search(r"[\"',]", text):
        raise ValueError("must be the key alone, with no spaces, quotes or commas")
    return text


def _account_id(text: str) -> str:
    # The AWS console shows it as 1234-5678-9012.
    if not re.fullmatch(r"[0-9]{12}", digits := text.strip().replace("-", "")):
        raise ValueError("must be the 12 digits of an AWS account id")
    return digits


def _checked_number(text: str) -> str:
    """In one spelling, so that resending "2.0" for "2" is no change."""
    if not _NUMBER.fullmatch(text := text.strip()):
        raise ValueError('must be a number as a string, such as "2" or "0.5"')
    return f"{Decimal(text).normalize():f}"


_KeyText = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=256), AfterValidator(_key_text)
]
_Number = Annotated[str, AfterValidator(_checked_number)]
_Ignored = Annotated[NoPoolMachines, AfterValidator(lambda _: None)]
_Pools = Annotated[dict[str, Any] | None, Deprecated("Use `infra_listNodePools`.")]


class AWSAuthSecretKeysIn(Model):
    """An IAM user's access key. Leave both empty to give them later."""

    access_key: _KeyText
    """The access key id."""
    secret_key: _KeyText = Field(repr=False)
    """The secret access key, or `********` to keep the stored one."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.access_key) != bool(self.secret_key):
            missing = "secretKey" if self.access_key else "accessKey"
            raise BadInput.at(missing, "is required with the other half of the key")
        return self


class AWSAssumeRoleParamsIn(Model):
    """Where the role lives. The server chooses its name and external id."""

    aws_account_id: Annotated[str, AfterValidator(_account_id)]
    """The 12-digit id of the AWS account."""


class AWSSecretCredentialsIn(Model):
    """Access to an AWS account."""

    auth_mechanism: AwsAuthMechanism
    """How the server signs in."""
    auth_secret_keys: AWSAuthSecretKeysIn | None = None
    """For `secret_keys`."""
    assume_role_params: AWSAssumeRoleParamsIn | None = None
    """For `assume_role`."""


class CheckAwsAccessOutput(CheckAccessOutput):
    """What AWS said to the credentials just now."""

    installation_url: str | None = None
    """After a failure, a CloudFormation link that creates the user or role."""
    stack_parameters: dict[str, str] | None = None
    """After a failure, the parameters for the template that `fleetgraph aws-template` prints."""


class AwsCredentials(Model):
    """What signs in to AWS."""

    auth_mechanism: AwsAuthMechanism
    """As it was given. The secret's own mechanism is the one in use."""
    secret_ref: SecretRef
    """The provider secret."""


class AwsSubnetWithID(Model):
    """A subnet."""

    availability_zone: str
    """Its zone."""
    id: str
    """Its id."""


class AwsVPCParams(Model):
    """A cluster's VPC."""

    id: str
    """Its id."""
    public_subnets: list[AwsSubnetWithID]
    """Its subnets."""


class AWSK3sMastersConfigIn(Model):
    """The control-plane machines, of either distribution."""

    instance_type: Line
    """Their size."""
    nvidia_gpu_enabled: bool
    """Set up NVIDIA GPUs, if that size has any."""


class AWSK3sMastersConfig(AWSK3sMastersConfigIn):
    """The control-plane machines, of either distribution."""

    iam_instance_profile_role: str | None = None
    """Their instance profile."""
    root_volume_size: int
    """The size of each boot disk in GiB."""
    root_volume_type: str
    """The type of the boot disks."""
    nodes: NoMachines = None
    """Always null."""


class AWSClusterConfig(blocks.ClusterBlock):
    """A cluster on AWS."""

    credentials: AwsCredentials
    """What signs in."""
    region: str
    """The region."""
    k3s_masters: AWSK3sMastersConfig = Field(alias="k3sMasters")
    """The control-plane machines."""
    vpc: AwsVPCParams | None = None
    """The network, once it exists."""
    node_pools: _Pools = None
    """Always null."""
    spot_node_pools: _Pools = None
    """Always null."""

    def show_network(self, network: Network) -> None:
        subnets = [AwsSubnetWithID(availability_zone=z, id=s) for z, s in network.subnets.items()]
        self.vpc = AwsVPCParams(id=network.id, public_subnets=subnets)


class AWSClusterConfigIn(blocks.ClusterBlockIn):
    """A cluster on AWS."""

    SECRET = "credentials.secretRef.name"
    SIZE = "k3sMasters.instanceType"
    FIXED = ("k3sMasters.nvidiaGpuEnabled",)
    DEFAULTS: ClassVar[Document] = {
        "k3sMasters": {"instanceType": "t3.medium", "nvidiaGpuEnabled": False}
    }

    credentials: AwsCredentials
    """What signs in."""
    region: Line
    """The region."""
    k3s_masters: AWSK3sMastersConfigIn | None = Field(default=None, alias="k3sMasters")
    """The control-plane machines; `t3.medium` by default."""

    def wants_gpu(self) -> bool:
        return bool(self.k3s_masters and self.k3s_masters.nvidia_gpu_enabled)

    def planned(self, secret: AWSSecretCredentials, machine: "MachineSpec") -> AWSClusterConfig:
        sent = self.document()
        sent["k3sMasters"] |= _machine_fields(secret, machine)
        return AWSClusterConfig.model_validate(sent)


def _machine_fields(secret: AWSSecretCredentials, machine: "MachineSpec") -> Document:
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


class AWSNodePoolConfigIn(blocks.PoolBlockIn):
    """A pool on AWS. None of it can change later."""

    FIXED = (
        *("poolType", "ec2Pool.instanceType", "spotPool.cpuNode.vcpu"),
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
        fields = self.document() | chosen | _machine_fields(secret, machine)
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


AWS = blocks.Provider(
    name="aws",
    title="AWS",
    secret=AWSSecretCredentials,
    secret_in=AWSSecretCredentialsIn,
    cluster=AWSClusterConfig,
    cluster_in=AWSClusterConfigIn,
    pool=AWSNodePoolConfig,
    pool_in=AWSNodePoolConfigIn,
    sealed_field="aws_secret_key",
    check_output=CheckAwsAccessOutput,
    check_description="Ask AWS whether a secret's keys or role work.",
    default_region="us-east-1",
    disk_type="gp3",
    has_zonal_subnets=True,
    network_types=("vpc", "internet-gateway", "route-table"),
    balancer_types=("load-balancer", "target-group"),
    disk_resource_type="volume",
    # AWS takes no idempotency key for these, and lists a new one late.
    single_types=("vpc", "internet-gateway", "address"),
    registry_hosts=rf"[0-9]{{12}}\.(?:dkr\.ecr(?:-fips)?\.({REGION})\.amazonaws\.com(?:\.cn)?"
    rf"|dkr-ecr(?:-fips)?\.({REGION})\.on\.aws)",
    registry_example="oci://ACCOUNT.dkr.ecr.REGION.amazonaws.com/PATH",
)
