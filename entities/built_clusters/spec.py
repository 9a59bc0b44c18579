"""The spec of a managed cluster."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.admission.plugin import AdmissionPluginUse
from entities.base import Deprecated, Model
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.network import RegistryMirror
from entities.clouds.blocks import ClusterBlock
from entities.clouds.providers import CloudProvider, blocks_of, with_blocks
from entities.cluster_backups.settings import BackupSettings
from entities.hosted_clusters.spec import HostedSpec
from entities.machines.machine import MachineSpec

_NO_JOB = Deprecated("No job builds the cluster. Use `status` and `adminKubeconfig`.")


class AvailabilityMode(StrEnum):
    """`dev` has one control-plane machine, or one of each hosted component. `HA` has three
    machines or several copies, and survives the loss of one."""

    DEV = "dev"
    HA = "HA"

    @property
    def machines(self) -> int:
        return 3 if self is AvailabilityMode.HA else 1


class SecretKeyRef(Model):
    """Points to a value in a Kubernetes Secret."""

    name: str
    """The Secret."""
    namespace: str | None = None
    """Its namespace."""
    key: str
    """The value's key."""


class ClusterOutput(Model):
    """Where a provisioning job would leave its results. There is no such job."""

    job_name: Annotated[str, _NO_JOB]
    """Never set."""
    job_namespace: Annotated[str, _NO_JOB]
    """Never set."""
    secret_name: Annotated[str, _NO_JOB]
    """Never set."""
    key_kubeconfig: Annotated[str, _NO_JOB]
    """Never set."""
    key_k3s_agent_join_token: Annotated[str, _NO_JOB] = Field(alias="keyK3sAgentJoinToken")
    """Never set."""
    key_k3s_server_join_token: Annotated[str, _NO_JOB] = Field(alias="keyK3sServerJoinToken")
    """Never set."""
    key_aws_vpc_id: Annotated[str | None, _NO_JOB] = Field(default=None, alias="keyAWSVPCId")
    """Never set."""
    key_aws_vpc_public_subnets: Annotated[str | None, _NO_JOB] = Field(
        default=None, alias="keyAWSVPCPublicSubnets"
    )
    """Never set."""


@with_blocks(lambda cloud: cloud.cluster, "Set on {}.", after="availability_mode")
class ClusterSpec(Model):
    """What a cluster was asked to be. For an attached cluster, most of it is null."""

    account_name: str
    """The account that the cluster belongs to."""
    cloud_provider: CloudProvider
    """The cloud, `hosted`, or `byok` for an attached cluster."""
    availability_mode: AvailabilityMode = AvailabilityMode.DEV
    """The size of the control plane."""
    hosted: HostedSpec | None = None
    """Set for a hosted cluster."""
    distribution: Distribution | None = None
    """What installs Kubernetes."""
    version: str | None = None
    """The Kubernetes version."""
    pod_cidr: str | None = Field(default=None, alias="podCIDR")
    """The addresses of pods."""
    service_cidr: str | None = Field(default=None, alias="serviceCIDR")
    """The addresses of Services."""
    dns_domain: str | None = None
    """The domain of names inside the cluster."""
    image: str | None = None
    """The machine image; null for the current Ubuntu LTS."""
    registry_mirrors: list[RegistryMirror] = Field(default_factory=list)
    """Where nodes pull images from first."""
    api_cidrs: list[str] = Field(default_factory=list, alias="apiCIDRs")
    """Who may reach the API server, besides the cluster's own machines."""
    plugins: list[AdmissionPluginUse] = Field(default_factory=list)
    """Its admission plugins, in the order they are called."""
    backups: BackupSettings | None = None
    """What was set about its backups; null for the defaults."""
    public_dns_host: str = Field(default="", alias="publicDNSHost")
    """The API server's host name or address; empty until it has one."""
    taint_master_nodes: bool = False
    """True in a cloud: workloads need a node pool, or a toleration."""
    cluster_service_cidr: str | None = Field(default=None, alias="clusterServiceCIDR")
    """The same as `serviceCIDR`."""
    cluster_internal_dns_host: str | None = None
    """The same as `dnsDomain`."""
    account_id: Annotated[str, Deprecated("Use `accountName`.")] = ""
    """Always empty."""
    backup_to_s3_enabled: Annotated[bool, Deprecated("Use `backups`.")] = Field(
        default=False, alias="backupToS3Enabled"
    )
    """Always false."""
    cloudflare_enabled: Annotated[bool | None, Deprecated("No DNS records are managed.")] = None
    """Always null."""
    cluster_token_ref: Annotated[SecretKeyRef | None, Deprecated("Nodes need no token.")] = None
    """Always null."""
    kloudlite_release: Annotated[str, Deprecated("Nothing is installed. See `version`.")] = ""
    """Always empty."""
    message_queue_topic_name: Annotated[str, Deprecated("There is no message queue.")] = ""
    """Always empty."""
    output: Annotated[ClusterOutput | None, _NO_JOB] = None
    """Always null."""


class BuiltSpec(ClusterSpec):
    """As it is stored: with nothing left to a default."""

    distribution: Distribution
    version: str
    pod_cidr: str = Field(alias="podCIDR")
    service_cidr: str = Field(alias="serviceCIDR")
    dns_domain: str

    def mirrors(self) -> Mapping[str, Sequence[str]]:
        return {each.registry: each.endpoints for each in self.registry_mirrors}


class ManagedSpec(BuiltSpec):
    taint_master_nodes: bool = True
    region: str
    zones: list[str]
    """Those of the control plane."""
    control_plane: MachineSpec
    """Each control-plane machine, apart from its zone."""

    @property
    def block(self) -> ClusterBlock:
        own: ClusterBlock = blocks_of(self)[self.cloud_provider]
        return own
