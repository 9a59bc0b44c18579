"""The spec and status of a PersistentVolume."""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from entities.base import Long, Model
from entities.kubernetes.quantity import to_units
from entities.kubernetes.references import ObjectReference
from entities.kubernetes.selectors import NodeSelector
from entities.kubernetes.volume_sources import (
    AWSElasticBlockStoreVolumeSource,
    AzureDiskVolumeSource,
    AzureFilePersistentVolumeSource,
    CephFSPersistentVolumeSource,
    CinderPersistentVolumeSource,
    CSIPersistentVolumeSource,
    FCVolumeSource,
    FlexPersistentVolumeSource,
    FlockerVolumeSource,
    GCEPersistentDiskVolumeSource,
    GlusterfsPersistentVolumeSource,
    HostPathVolumeSource,
    ISCSIPersistentVolumeSource,
    LocalVolumeSource,
    NFSVolumeSource,
    PhotonPersistentDiskVolumeSource,
    PortworxVolumeSource,
    QuobyteVolumeSource,
    RBDPersistentVolumeSource,
    ScaleIOPersistentVolumeSource,
    StorageOSPersistentVolumeSource,
    VsphereVirtualDiskVolumeSource,
)


class PersistentVolumeReclaimPolicy(StrEnum):
    """What becomes of a volume once its claim is deleted."""

    DELETE = "Delete"
    RECYCLE = "Recycle"
    RETAIN = "Retain"


class VolumeNodeAffinity(Model):
    """Where in the cluster a volume can be reached."""

    required: NodeSelector | None = None
    """The nodes that can use the volume."""


class PersistentVolumeSpec(Model):
    """A volume's size and terms of use, and the one source that stores its data."""

    access_modes: list[str] | None = None
    """How it can be shared, such as `ReadWriteOnce`."""
    capacity: dict[str, str] | None = None
    """Its size under the key `storage`, as a quantity such as `10Gi`."""
    capacity_bytes: Long | None = None
    """Its size in bytes, worked out from `capacity`."""
    claim_ref: ObjectReference | None = None
    """The claim it is reserved for, bound to or was released by."""
    mount_options: list[str] | None = None
    """Flags used when mounting it."""
    node_affinity: VolumeNodeAffinity | None = None
    """Limits the nodes that can use it."""
    persistent_volume_reclaim_policy: PersistentVolumeReclaimPolicy | None = None
    """What becomes of it once its claim is deleted."""
    storage_class_name: str | None = None
    """Its StorageClass; only claims of the same class bind to it."""
    volume_attributes_class_name: str | None = None
    """The VolumeAttributesClass that tunes it."""
    volume_mode: str | None = None
    """How pods see it: `Filesystem` or `Block`."""

    aws_elastic_block_store: AWSElasticBlockStoreVolumeSource | None = None
    """Set when the source is an Amazon EBS disk."""
    azure_disk: AzureDiskVolumeSource | None = None
    """Set when the source is an Azure data disk."""
    azure_file: AzureFilePersistentVolumeSource | None = None
    """Set when the source is an Azure Files share."""
    cephfs: CephFSPersistentVolumeSource | None = None
    """Set when the source is a Ceph file system."""
    cinder: CinderPersistentVolumeSource | None = None
    """Set when the source is an OpenStack Cinder disk."""
    csi: CSIPersistentVolumeSource | None = None
    """Set when a CSI driver serves the volume."""
    fc: FCVolumeSource | None = None
    """Set when the source is a Fibre Channel disk."""
    flex_volume: FlexPersistentVolumeSource | None = None
    """Set when a FlexVolume program mounts the volume."""
    flocker: FlockerVolumeSource | None = None
    """Set when the source is a Flocker dataset."""
    gce_persistent_disk: GCEPersistentDiskVolumeSource | None = None
    """Set when the source is a Compute Engine disk."""
    glusterfs: GlusterfsPersistentVolumeSource | None = None
    """Set when the source is a GlusterFS volume."""
    host_path: HostPathVolumeSource | None = None
    """Set when the source is a path on whichever node runs the pod."""
    iscsi: ISCSIPersistentVolumeSource | None = None
    """Set when the source is an iSCSI disk."""
    local: LocalVolumeSource | None = None
    """Set when the source is a disk or directory of one particular node."""
    nfs: NFSVolumeSource | None = None
    """Set when the source is an NFS export."""
    photon_persistent_disk: PhotonPersistentDiskVolumeSource | None = None
    """Set when the source is a Photon Controller disk."""
    portworx_volume: PortworxVolumeSource | None = None
    """Set when the source is a Portworx volume."""
    quobyte: QuobyteVolumeSource | None = None
    """Set when the source is a Quobyte volume."""
    rbd: RBDPersistentVolumeSource | None = None
    """Set when the source is a Ceph block device."""
    scale_io: ScaleIOPersistentVolumeSource | None = Field(default=None, alias="scaleIO")
    """Set when the source is a ScaleIO volume."""
    storageos: StorageOSPersistentVolumeSource | None = None
    """Set when the source is a StorageOS volume."""
    vsphere_volume: VsphereVirtualDiskVolumeSource | None = None
    """Set when the source is a vSphere virtual disk."""

    @model_validator(mode="after")
    def _measure(self) -> Self:
        self.capacity_bytes = to_units((self.capacity or {}).get("storage"))
        return self


class PersistentVolumePhase(StrEnum):
    """Where a volume stands between its creation, its claim and its clean-up."""

    AVAILABLE = "Available"
    BOUND = "Bound"
    FAILED = "Failed"
    PENDING = "Pending"
    RELEASED = "Released"


class PersistentVolumeStatus(Model):
    """The state of a volume as its cluster reports it."""

    display_status: str | None = None
    """What kubectl prints under STATUS: the phase, or `Terminating` while it is being deleted."""
    last_phase_transition_time: datetime | None = None
    """When it entered its present phase."""
    message: str | None = None
    """Why it is in this phase, written for people."""
    phase: PersistentVolumePhase | None = None
    """Whether it is free, claimed or left behind by its claim."""
    reason: str | None = None
    """A one-word cause of a failure, for programs to match."""
