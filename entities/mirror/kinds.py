"""The records of Kubernetes' core objects, and the filters of their lists."""

from collections.abc import Callable
from typing import Annotated

from entities.base import Document, value_at
from entities.kubernetes.attachment import VolumeAttachmentSpec, VolumeAttachmentStatus
from entities.kubernetes.claim import (
    PersistentVolumeClaimPhase,
    PersistentVolumeClaimSpec,
    PersistentVolumeClaimStatus,
)
from entities.kubernetes.display_status import (
    CLAIM_STATUSES,
    COMMON_POD_STATUSES,
    NODE_STATUSES,
    VOLUME_STATUSES,
)
from entities.kubernetes.namespace import NamespacePhase, NamespaceSpec, NamespaceStatus
from entities.kubernetes.node import NodeSpec, NodeStatus
from entities.kubernetes.pod import PodPhase, PodSpec, PodStatus
from entities.kubernetes.service import ServiceSpec, ServiceStatus, ServiceType
from entities.kubernetes.volume import (
    PersistentVolumePhase,
    PersistentVolumeSpec,
    PersistentVolumeStatus,
)
from entities.mirror.descriptor import (
    IN_NAMESPACE,
    NUMEROUS,
    ByNamespace,
    MirroredRecord,
    MirroredSearch,
    mirrored_kind,
    public_kind,
)
from entities.records.kind import NAME
from entities.records.search import BOOLEAN, COUNT, Matches, MatchFilterIn, OneOf, Text
from entities.records.visibility import InCluster
from entities.workloads.image_filter import ByImage
from entities.workloads.images import BY_IMAGE_SET, IMAGE_TERMS
from entities.workloads.links import BY_LINK, claim_with_links
from entities.workloads.owners import BY_OWNER, with_owner_and_images

_PHASE, _STATUS = "status.phase", "status.displayStatus"
_OF_CLASS = ("clusterName", "spec.storageClassName")


class Namespace(MirroredRecord):
    """A Kubernetes namespace."""

    spec: NamespaceSpec | None = None
    """What was asked for."""
    status: NamespaceStatus | None = None
    """What the cluster reports."""


class PersistentVolume(MirroredRecord):
    """A piece of storage in a cluster."""

    spec: PersistentVolumeSpec | None = None
    """What was asked for."""
    status: PersistentVolumeStatus | None = None
    """What the cluster reports."""


class PersistentVolumeClaim(MirroredRecord):
    """A request for storage."""

    spec: PersistentVolumeClaimSpec | None = None
    """What was asked for."""
    status: PersistentVolumeClaimStatus | None = None
    """What the cluster reports."""


class VolumeAttachment(MirroredRecord):
    """A volume's attachment to a node."""

    spec: VolumeAttachmentSpec
    """What was asked for."""
    status: VolumeAttachmentStatus | None = None
    """What the cluster reports."""


class Node(MirroredRecord):
    """A machine in a cluster."""

    spec: NodeSpec | None = None
    """What was asked for."""
    status: NodeStatus | None = None
    """What the cluster reports."""


class Pod(MirroredRecord):
    """A group of containers. Their environment and command lines are never mirrored."""

    spec: PodSpec | None = None
    """What was asked for."""
    status: PodStatus | None = None
    """What the cluster reports."""


class Service(MirroredRecord):
    """A stable address for a set of pods."""

    spec: ServiceSpec | None = None
    """What was asked for."""
    status: ServiceStatus | None = None
    """What the cluster reports."""


class _ByReadiness(MirroredSearch):
    is_ready: Annotated[MatchFilterIn | None, Matches("status.isReady", BOOLEAN)] = None
    """Matches `status.isReady`."""


class _ByStorageClass(MirroredSearch):
    storage_class_name: Annotated[MatchFilterIn | None, Matches("spec.storageClassName")] = None
    """Matches the storage class."""


class _ByNode(MirroredSearch):
    node_name: Annotated[MatchFilterIn | None, Matches("spec.nodeName")] = None
    """Matches the node's name."""


class SearchNamespaces(MirroredSearch):
    """Filters for namespaces; all must match."""

    phase: Annotated[MatchFilterIn | None, Matches(_PHASE, OneOf(NamespacePhase))] = None
    """Matches `status.phase`."""
    display_status: Annotated[MatchFilterIn | None, Matches(_STATUS, OneOf(NamespacePhase))] = None
    """Matches `status.displayStatus`, which is the phase."""


class SearchPersistentVolumes(_ByStorageClass):
    """Filters for volumes; all must match."""

    phase: Annotated[MatchFilterIn | None, Matches(_PHASE, OneOf(PersistentVolumePhase))] = None
    """Matches `status.phase`."""
    display_status: Annotated[MatchFilterIn | None, Matches(_STATUS, OneOf(VOLUME_STATUSES))] = None
    """Matches `status.displayStatus`, a phase or `Terminating`."""


class SearchPersistentVolumeClaims(_ByStorageClass, ByNamespace):
    """Filters for claims; all must match."""

    phase: Annotated[MatchFilterIn | None, Matches(_PHASE, OneOf(PersistentVolumeClaimPhase))] = (
        None
    )
    """Matches `status.phase`."""
    display_status: Annotated[MatchFilterIn | None, Matches(_STATUS, OneOf(CLAIM_STATUSES))] = None
    """Matches `status.displayStatus`, a phase or `Terminating`."""


class SearchVolumeAttachments(_ByNode):
    """Filters for volume attachments; all must match."""


class SearchNodes(_ByReadiness):
    """Filters for nodes; all must match."""

    display_status: Annotated[MatchFilterIn | None, Matches(_STATUS, OneOf(NODE_STATUSES))] = None
    """Matches `status.displayStatus`, such as `Ready,SchedulingDisabled`."""


class SearchPods(ByImage, _ByReadiness, ByNamespace, _ByNode):
    """Filters for pods; all must match."""

    phase: Annotated[MatchFilterIn | None, Matches(_PHASE, OneOf(PodPhase))] = None
    """Matches `status.phase`."""
    display_status: Annotated[MatchFilterIn | None, Matches(_STATUS, Text(COMMON_POD_STATUSES))] = (
        None
    )
    """Matches `status.displayStatus`, such as `CrashLoopBackOff`."""
    display_restarts: Annotated[MatchFilterIn | None, Matches("status.displayRestarts", COUNT)] = (
        None
    )
    """Matches `status.displayRestarts`."""
    ready_containers: Annotated[MatchFilterIn | None, Matches("status.readyContainers", COUNT)] = (
        None
    )
    """Matches `status.readyContainers`."""
    total_containers: Annotated[MatchFilterIn | None, Matches("status.totalContainers", COUNT)] = (
        None
    )
    """Matches `status.totalContainers`."""


class SearchServices(ByNamespace):
    """Filters for services; all must match."""

    type: Annotated[MatchFilterIn | None, Matches("spec.type", OneOf(ServiceType))] = None
    """Matches the service's type."""


NAMESPACES = mirrored_kind(
    Namespace,
    "namespace",
    index_prefixes=((), ("clusterName",), ("clusterName", NAME)),
    visibility=InCluster(namespace=NAME),
    is_required=True,
)
VOLUMES = mirrored_kind(
    PersistentVolume, "volume", index_prefixes=(*NUMEROUS, _OF_CLASS), is_required=True
)
CLAIMS = mirrored_kind(
    PersistentVolumeClaim,
    "claim",
    namespaced=True,
    index_prefixes=(*NUMEROUS, BY_LINK, IN_NAMESPACE, _OF_CLASS),
    reshape=claim_with_links,
    is_required=True,
)
ATTACHMENTS = mirrored_kind(
    VolumeAttachment, "volume attachment", api_version="storage.k8s.io/v1", is_required=True
)
NODES = mirrored_kind(Node, "node", is_required=True)
PODS = mirrored_kind(
    Pod,
    "pod",
    namespaced=True,
    index_prefixes=(
        *NUMEROUS,
        (IMAGE_TERMS,),
        ("clusterName", "spec.nodeName"),
        IN_NAMESPACE,
        BY_OWNER,
    ),
    lookups=(BY_IMAGE_SET,),
    reshape=with_owner_and_images,
    is_required=True,
)
SERVICES = mirrored_kind(Service, "service", namespaced=True, is_required=True)


def _has_address(service: Document) -> bool:
    is_balanced = value_at(service, "spec.type") == "LoadBalancer"
    return not is_balanced or bool(value_at(service, "status.loadBalancer.ingress"))


def _status_has(field: str, *values: object) -> Callable[[Document], bool]:
    return lambda record: value_at(record, f"status.{field}") in values


CORE_OBJECTS = tuple(
    public_kind(kind, title, holds)
    for kind, title, holds in (
        (NAMESPACES, "Be active", _status_has("phase", "Active")),
        (VOLUMES, "Be usable", _status_has("phase", "Available", "Bound")),
        (CLAIMS, "Be bound", _status_has("phase", "Bound")),
        (ATTACHMENTS, "Be attached", _status_has("attached", True)),
        (NODES, "Be ready", _status_has("isReady", True)),
        (PODS, "Be ready, or succeed", _status_has("isReady", True)),
        (SERVICES, "Have an address", _has_address),
    )
)
