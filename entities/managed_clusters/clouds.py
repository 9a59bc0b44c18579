"""The part of a managed cluster's spec that belongs to its cloud."""

from typing import Annotated, Any

from pydantic import Field

from entities.base import Deprecated, Model
from entities.clouds.provider_secret import AwsAuthMechanism
from entities.names import Line, Name

DISK_GIB, GPU_DISK_GIB = 50, 80
AWS_INSTANCE_TYPE, GCP_MACHINE_TYPE = "t3.medium", "e2-standard-2"

_Machines = Annotated[dict[str, Any] | None, Deprecated("Machines are records of their own.")]
_Pools = Annotated[dict[str, Any] | None, Deprecated("Use `infra_listNodePools`.")]


class SecretRef(Model):
    """Points to a provider secret."""

    name: Name
    """The secret's name."""
    namespace: Line | None = None
    """Ignored: secrets belong to the account."""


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
    nodes: _Machines = None
    """Always null."""


class AWSClusterConfigIn(Model):
    """A cluster on AWS."""

    credentials: AwsCredentials
    """What signs in."""
    region: Line
    """The region."""
    k3s_masters: AWSK3sMastersConfigIn | None = Field(default=None, alias="k3sMasters")
    """The control-plane machines; `t3.medium` by default."""


class AWSClusterConfig(Model):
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


class GcpVPCParams(Model):
    """A cluster's network."""

    name: str
    """Its name."""


class GCPServiceAccount(Model):
    """The identity of machines towards Google's APIs. They are given none."""

    enabled: bool = False
    """Always false."""
    email: str | None = None
    """Always null."""
    scopes: list[str] | None = None
    """Always null."""


class GCPMasterNodesConfigIn(Model):
    """The control-plane machines."""

    machine_type: Line
    """Their size."""


class GCPMasterNodesConfig(GCPMasterNodesConfigIn):
    """The control-plane machines."""

    root_volume_size: int
    """The size of each boot disk in GiB."""
    root_volume_type: str
    """The type of the boot disks."""
    nodes: _Machines = None
    """Always null."""


class GCPClusterConfigIn(Model):
    """A cluster on Google Cloud."""

    credentials_ref: SecretRef
    """The provider secret, whose key also gives the project."""
    region: Line
    """The region."""
    master_nodes: GCPMasterNodesConfigIn | None = None
    """The control-plane machines; `e2-standard-2` by default."""


class GCPClusterConfig(Model):
    """A cluster on Google Cloud."""

    credentials_ref: SecretRef
    """The provider secret."""
    region: str
    """The region."""
    gcp_project_id: str = Field(alias="gcpProjectID")
    """The project of the secret's key."""
    master_nodes: GCPMasterNodesConfig
    """The control-plane machines."""
    service_account: GCPServiceAccount = Field(default_factory=GCPServiceAccount)
    """The identity of the machines."""
    vpc: GcpVPCParams | None = None
    """The network, once it exists."""
