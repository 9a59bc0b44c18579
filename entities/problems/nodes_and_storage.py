"""What is wrong with a node, a volume or a claim."""

from datetime import datetime

from entities.kubernetes.claim import PersistentVolumeClaimPhase
from entities.kubernetes.conditions import ConditionStatus
from entities.kubernetes.volume import PersistentVolumePhase
from entities.mirror.kinds import Node, PersistentVolume, PersistentVolumeClaim
from entities.problems.trouble import ProblemCategory, Trouble

_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure")
_BEING_PROVISIONED = (
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
)


def node_trouble(node: Node, changed: datetime) -> Trouble | None:
    conditions = (node.status and node.status.conditions) or []
    if not (node.status and node.status.is_ready):
        ready = next((each for each in conditions if each.type == "Ready"), None)
        return Trouble(
            category=ProblemCategory.NODE_NOT_READY,
            reason=(ready and (ready.message or ready.reason)) or "The node is not ready.",
            since=(ready and ready.last_transition_time) or node.metadata.creation_timestamp,
        )
    short = [it for it in conditions if it.type in _PRESSURES and it.status is ConditionStatus.TRUE]
    if not short:
        return None
    return Trouble(
        category=ProblemCategory.NODE_PRESSURE,
        reason="; ".join(f"{it.type}: {it.message}" if it.message else it.type for it in short),
        since=min(each.last_transition_time or changed for each in short),
    )


def volume_trouble(volume: PersistentVolume, changed: datetime) -> Trouble | None:
    if not volume.status or volume.status.phase is not PersistentVolumePhase.FAILED:
        return None
    return Trouble(
        category=ProblemCategory.VOLUME_FAILED,
        reason=volume.status.message or "The volume could not be reclaimed.",
        since=volume.status.last_phase_transition_time or changed,
    )


def claim_trouble(claim: PersistentVolumeClaim, changed: datetime) -> Trouble | None:
    """Until a provisioner is asked, a claim may only be waiting for its first pod."""
    phase = claim.status and claim.status.phase
    if phase is PersistentVolumeClaimPhase.LOST:
        reason = "The claim has lost its volume."
        return Trouble(category=ProblemCategory.CLAIM_LOST, reason=reason, since=changed)
    if phase is not PersistentVolumeClaimPhase.PENDING or claim.marked_for_deletion:
        return None
    is_asked = any(key in (claim.metadata.annotations or {}) for key in _BEING_PROVISIONED)
    spec = claim.spec
    may_wait = bool(spec and spec.storage_class_name and not spec.volume_name and not is_asked)
    return Trouble(
        category=ProblemCategory.CLAIM_PENDING,
        reason="The claim has no volume.",
        since=changed,
        is_suspected=may_wait,
    )
