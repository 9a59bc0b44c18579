"""The `Provider` for AWS, and its block in a cluster."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from entities.base import Deprecated, Document, Model
from entities.clouds import blocks
from entities.clouds.aws.pool import AWSNodePoolConfig, AWSNodePoolConfigIn, machine_fields
from entities.clouds.aws.secret import (
    AwsAuthMechanism,
    AWSSecretCredentials,
    AWSSecretCredentialsIn,
    CheckAwsAccessOutput,
)
from entities.clouds.blocks import NoMachines, SecretRef
from entities.clouds.cloud import Network
from entities.names import Line

if TYPE_CHECKING:
    from entities.machines.machine import MachineSpec

REGION = r"[a-z]{2,4}(?:-[a-z]{2,12}){1,2}-[0-9]{1,2}"

_Pools = Annotated[dict[str, Any] | None, Deprecated("Use `infra_listNodePools`.")]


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
    root_volume_size: blocks.DiskGib | None = None
    """The size of each boot disk in GiB; 50 by default, and 80 with a GPU."""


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

    def show_secret(self, name: str, secret: AWSSecretCredentials) -> None:
        self.credentials = AwsCredentials(
            auth_mechanism=secret.auth_mechanism, secret_ref=SecretRef(name=name)
        )
        self.k3s_masters.iam_instance_profile_role = secret.cf_param_instance_profile_name


class AWSClusterConfigIn(blocks.ClusterBlockIn):
    """A cluster on AWS."""

    SECRET = "credentials.secretRef.name"
    SIZE = "k3sMasters.instanceType"
    DISK = "k3sMasters.rootVolumeSize"
    FIXED = ("k3sMasters.nvidiaGpuEnabled",)
    DEFAULTS: ClassVar[Document] = {
        "k3sMasters": {"instanceType": "t3.medium", "nvidiaGpuEnabled": False}
    }

    credentials: AwsCredentials
    """What signs in. It can change to another secret of the same AWS account."""
    region: Line
    """The region."""
    k3s_masters: AWSK3sMastersConfigIn | None = Field(default=None, alias="k3sMasters")
    """The control-plane machines; `t3.medium` by default."""

    def wants_gpu(self) -> bool:
        return bool(self.k3s_masters and self.k3s_masters.nvidia_gpu_enabled)

    def planned(self, secret: AWSSecretCredentials, machine: "MachineSpec") -> AWSClusterConfig:
        sent = self.document()
        sent["k3sMasters"] |= machine_fields(secret, machine)
        return AWSClusterConfig.model_validate(sent)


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
    has_regional_buckets=True,
    network_types=("vpc", "internet-gateway", "route-table"),
    balancer_types=("load-balancer", "target-group"),
    disk_resource_type="volume",
    # AWS takes no idempotency key for these, and lists a new one late.
    single_types=("vpc", "internet-gateway", "address"),
    registry_hosts=rf"[0-9]{{12}}\.(?:dkr\.ecr(?:-fips)?\.({REGION})\.amazonaws\.com(?:\.cn)?"
    rf"|dkr-ecr(?:-fips)?\.({REGION})\.on\.aws)",
    registry_example="oci://ACCOUNT.dkr.ecr.REGION.amazonaws.com/PATH",
)
