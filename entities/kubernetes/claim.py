"""The spec and status of a PersistentVolumeClaim."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import model_validator

from entities.base import Internal, Long, Model
from entities.kubernetes.conditions import ConditionStatus
from entities.kubernetes.quantity import to_units
from entities.kubernetes.references import TypedLocalObjectReference, TypedObjectReference
from entities.kubernetes.selectors import LabelSelector


class VolumeResourceRequirements(Model):
    """How much storage a claim asks for."""

    limits: dict[str, str] | None = None
    """The most it accepts, as a quantity under the key `storage`."""
    requests: dict[str, str] | None = None
    """The least it accepts, as a quantity under the key `storage`."""


class PersistentVolumeClaimSpec(Model):
    """The volume that a claim asks for."""

    access_modes: list[str] | None = None
    """The kinds of sharing the volume must allow, such as `ReadWriteOnce`."""
    data_source: TypedLocalObjectReference | None = None
    """A snapshot or claim that a new volume is copied from."""
    data_source_ref: TypedObjectReference | None = None
    """Like `dataSource`, but open to other kinds and namespaces."""
    requested_bytes: Long | None = None
    """The size asked for in bytes, worked out from `resources.requests`."""
    resources: VolumeResourceRequirements | None = None
    """The size asked for."""
    selector: LabelSelector | None = None
    """Narrows the candidate volumes by label."""
    storage_class_name: str | None = None
    """The StorageClass the volume must belong to."""
    volume_attributes_class_name: str | None = None
    """The VolumeAttributesClass that should tune the volume."""
    volume_mode: str | None = None
    """How pods should see the volume: `Filesystem` or `Block`."""
    volume_name: str | None = None
    """The PersistentVolume the claim is bound to or insists on."""

    @model_validator(mode="after")
    def _measure(self) -> Self:
        requests = self.resources.requests if self.resources else None
        self.requested_bytes = to_units((requests or {}).get("storage"))
        return self


class PersistentVolumeClaimPhase(StrEnum):
    """Whether a claim has a volume, has lost it or still waits for one."""

    BOUND = "Bound"
    LOST = "Lost"
    PENDING = "Pending"


class PersistentVolumeClaimConditionType(StrEnum):
    """The stages and failures of resizing or retuning a claim's volume."""

    CONTROLLER_RESIZE_ERROR = "ControllerResizeError"
    FILE_SYSTEM_RESIZE_PENDING = "FileSystemResizePending"
    MODIFYING_VOLUME = "ModifyingVolume"
    MODIFY_VOLUME_ERROR = "ModifyVolumeError"
    NODE_RESIZE_ERROR = "NodeResizeError"
    RESIZING = "Resizing"


class PersistentVolumeClaimCondition(Model):
    """One observation about a change to a claim's volume."""

    type: PersistentVolumeClaimConditionType
    """The stage or failure that was observed."""
    status: ConditionStatus
    """Whether the condition holds."""
    reason: str | None = None
    """A one-word cause for programs to match."""
    message: str | None = None
    """The cause, written for people."""
    last_probe_time: datetime | None = None
    """When the condition was last checked."""
    last_transition_time: datetime | None = None
    """When `status` took its present value."""


class PersistentVolumeClaimModifyVolumeStatus(StrEnum):
    """How far a move to another VolumeAttributesClass has come."""

    INFEASIBLE = "Infeasible"
    IN_PROGRESS = "InProgress"
    PENDING = "Pending"


class ModifyVolumeStatus(Model):
    """An unfinished move to another VolumeAttributesClass."""

    status: PersistentVolumeClaimModifyVolumeStatus
    """Whether the move is waiting, under way or refused by the driver."""
    target_volume_attributes_class_name: str | None = None
    """The class being moved to."""


class PersistentVolumeClaimStatus(Model):
    """The state of a claim as its cluster reports it."""

    access_modes: list[str] | None = None
    """The kinds of sharing that the bound volume allows."""
    allocated_resources: dict[str, str] | None = None
    """Storage set aside for the claim, which leads `capacity` during a resize."""
    allocated_resource_statuses: dict[str, str] | None = None
    """How far the resize of each resource has come."""
    capacity: dict[str, str] | None = None
    """Size of the bound volume, as a quantity under the key `storage`."""
    capacity_bytes: Long | None = None
    """Size of the bound volume in bytes, worked out from `capacity`."""
    conditions: list[PersistentVolumeClaimCondition] | None = None
    """Progress and failures of changes to the volume."""
    current_volume_attributes_class_name: str | None = None
    """The VolumeAttributesClass now in effect."""
    display_status: str | None = None
    """What kubectl prints under STATUS: the phase, or `Terminating` while it is being deleted."""
    modify_volume_status: ModifyVolumeStatus | None = None
    """Present while a move to another VolumeAttributesClass is unfinished."""
    phase: PersistentVolumeClaimPhase | None = None
    """Whether the claim has its volume."""

    @model_validator(mode="after")
    def _measure(self) -> Self:
        self.capacity_bytes = to_units((self.capacity or {}).get("storage"))
        return self

    links: Annotated[list[str] | None, Internal] = None
    """By which its workloads find it."""
