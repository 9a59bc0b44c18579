"""Google Cloud: its blocks in provider secrets, clusters and pools, and their rules."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator, Field, StringConstraints

from entities.base import Document, Model
from entities.clouds import blocks
from entities.clouds.blocks import NoMachines, NoPoolMachines, SecretRef
from entities.clouds.cloud import CheckAccessOutput, Network
from entities.clouds.gcp_key import parse_gcp_key
from entities.names import Line
from entities.records.record import MASK

if TYPE_CHECKING:
    from entities.machines.machine import MachineSpec


class GCPSecretCredentials(blocks.SecretBlock):
    """Access to a Google Cloud project."""

    MASKED = KEY = "serviceAccountJSON"

    service_account_json: str = Field(default=MASK, alias="serviceAccountJSON")
    """Always `********`."""
    project_id: str
    """The key's project."""
    client_email: str
    """The key's service account."""


def _service_account_key(text: str) -> str:
    if text != MASK:
        parse_gcp_key(text)
    return text


class GCPSecretCredentialsIn(Model):
    """Access to a Google Cloud project."""

    service_account_json: Annotated[
        str, StringConstraints(max_length=64 * 1024), AfterValidator(_service_account_key)
    ] = Field(alias="serviceAccountJSON", repr=False)
    """The text of a service account's key file, or `********` to keep the stored one."""


class CheckGcpAccessOutput(CheckAccessOutput):
    """What the cloud said to the credentials just now."""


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
    root_volume_size: blocks.DiskGib | None = None
    """The size of each boot disk in GiB; 50 by default."""


class GCPMasterNodesConfig(GCPMasterNodesConfigIn):
    """The control-plane machines."""

    root_volume_size: int
    """The size of each boot disk in GiB."""
    root_volume_type: str
    """The type of the boot disks."""
    nodes: NoMachines = None
    """Always null."""


class GCPClusterConfig(blocks.ClusterBlock):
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

    def show_network(self, network: Network) -> None:
        self.vpc = GcpVPCParams(name=network.id)

    def show_secret(self, name: str, secret: GCPSecretCredentials) -> None:
        self.credentials_ref = SecretRef(name=name)


class GCPClusterConfigIn(blocks.ClusterBlockIn):
    """A cluster on Google Cloud."""

    SECRET = "credentialsRef.name"
    SIZE = "masterNodes.machineType"
    DISK = "masterNodes.rootVolumeSize"
    DEFAULTS: ClassVar[Document] = {"masterNodes": {"machineType": "e2-standard-2"}}

    credentials_ref: SecretRef
    """The provider secret, whose key also gives the project. It can change within the project."""
    region: Line
    """The region."""
    master_nodes: GCPMasterNodesConfigIn | None = None
    """The control-plane machines; `e2-standard-2` by default."""

    def planned(self, secret: GCPSecretCredentials, machine: "MachineSpec") -> GCPClusterConfig:
        sent: Document = self.document() | {"gcpProjectID": secret.project_id}
        disk = {"rootVolumeSize": machine.disk_gib, "rootVolumeType": machine.disk_type}
        sent["masterNodes"] |= disk
        return GCPClusterConfig.model_validate(sent)


class GCPPoolType(StrEnum):
    """`STANDARD` machines are on demand. `SPOT` ones cost less, and Google may take them back."""

    SPOT = "SPOT"
    STANDARD = "STANDARD"


class GCPNodePoolConfig(blocks.PoolBlock):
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
    nodes: NoPoolMachines = None
    """Always null."""

    def show_network(self, network: Network | None) -> None:
        self.vpc = GcpVPCParams(name=network.id.rpartition("/")[2]) if network else None

    def show_secret(self, name: str, secret: GCPSecretCredentials) -> None:
        self.credentials = SecretRef(name=name)


class GCPNodePoolConfigIn(blocks.PoolBlockIn):
    """A pool on Google Cloud. A change of its size or disk replaces its machines."""

    FIXED = ("poolType",)
    SIZES = ("machineType",)
    DISK = "bootVolumeSize"

    machine_type: Line
    """The machines' size. NVIDIA GPUs that come with it are set up."""
    pool_type: GCPPoolType
    """On demand or spot."""
    boot_volume_size: blocks.DiskGib | None = None
    """The size of each boot disk in GiB; 50 by default, and 80 with a GPU."""

    def is_spot(self) -> bool:
        return self.pool_type is GCPPoolType.SPOT

    def named_types(self) -> dict[str, str]:
        return {"machineType": self.machine_type}

    def planned(self, secret: GCPSecretCredentials, machine: "MachineSpec") -> GCPNodePoolConfig:
        return GCPNodePoolConfig(
            credentials=SecretRef(name=machine.place.secret_name),
            gcp_project_id=secret.project_id,
            region=machine.place.region,
            availability_zone=machine.zone,
            machine_type=self.machine_type,
            pool_type=self.pool_type,
            boot_volume_size=machine.disk_gib,
            boot_volume_type=machine.disk_type,
        )


GCP = blocks.Provider(
    name="gcp",
    title="Google Cloud",
    secret=GCPSecretCredentials,
    secret_in=GCPSecretCredentialsIn,
    cluster=GCPClusterConfig,
    cluster_in=GCPClusterConfigIn,
    pool=GCPNodePoolConfig,
    pool_in=GCPNodePoolConfigIn,
    sealed_field="gcp_key_json",
    check_output=CheckGcpAccessOutput,
    check_description="Ask Google Cloud whether a secret's service account can use Compute Engine.",
    default_region="us-central1",
    disk_type="pd-ssd",
    has_global_images=True,
    can_balance_address=True,
    network_types=("network", "subnet"),
    balancer_types=("address", "health-check", "backend-service", "forwarding-rule"),
    disk_resource_type="disk",
    global_types=("network",),
    registry_hosts=r"[a-z0-9-]+-docker\.pkg\.dev|((us|eu|asia)\.)?gcr\.io",
    registry_example="oci://LOCATION-docker.pkg.dev/PROJECT/REPOSITORY",
)
