"""The spec and status of a VolumeAttachment."""

from datetime import datetime

from entities.base import Model
from entities.kubernetes.volume import PersistentVolumeSpec


class VolumeAttachmentSource(Model):
    """The volume to attach, given in one of two ways."""

    inline_volume_spec: PersistentVolumeSpec | None = None
    """A volume that a pod declared itself, translated for a CSI driver."""
    persistent_volume_name: str | None = None
    """The PersistentVolume to attach."""


class VolumeAttachmentSpec(Model):
    """A request to connect a volume to a node."""

    attacher: str
    """The CSI driver that has to act."""
    node_name: str
    """The node that needs the volume."""
    source: VolumeAttachmentSource
    """Which volume is meant."""


class VolumeError(Model):
    """A failed attempt to attach or detach a volume."""

    error_code: int | None = None
    """The gRPC status that the driver answered with."""
    message: str | None = None
    """What went wrong."""
    time: datetime | None = None
    """When the attempt failed."""


class VolumeAttachmentStatus(Model):
    """The outcome of an attachment as its driver reports it."""

    attached: bool
    """Whether the volume is connected to the node."""
    attach_error: VolumeError | None = None
    """The latest failure to attach."""
    attachment_metadata: dict[str, str] | None = None
    """What the driver noted for mounting, such as the device path."""
    detach_error: VolumeError | None = None
    """The latest failure to detach."""
