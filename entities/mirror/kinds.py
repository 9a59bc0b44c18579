"""Records that mirror Kubernetes objects, and the filters of their lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from entities.base import Document, Internal, value_at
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
from entities.records.descriptor import PublicKind
from entities.records.kind import LABEL_TERMS, NAME, RECORD_ORDERS, Kind, R
from entities.records.readiness import Readiness, WaitCheck, WaitCheckState
from entities.records.record import Metadata, Record
from entities.records.search import BOOLEAN, COUNT, Matches, MatchFilterIn, NamedSearch, OneOf, Text
from entities.records.status import SyncStatus
from entities.records.visibility import InCluster

NAMESPACE = "metadata.namespace"
_PHASE, _STATUS = "status.phase", "status.displayStatus"


class MirroredRecord(Record):
    cluster_name: str
    """The cluster that holds the object."""
    api_version: str
    """The object's API group and version."""
    kind: str
    """The object's kind."""
    metadata: Metadata
    """The object's name and labels."""
    sync_status: SyncStatus
    """When the object was last mirrored."""
    cluster_id: Annotated[str, Internal]
    spec_digest: Annotated[str, Internal]
    status_digest: Annotated[str, Internal]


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


class _MirroredSearch(NamedSearch):
    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterName")] = None
    """Matches the cluster's name."""


class _ByReadiness(_MirroredSearch):
    is_ready: Annotated[MatchFilterIn | None, Matches("status.isReady", BOOLEAN)] = None
    """Matches `status.isReady`."""


class _ByNamespace(_MirroredSearch):
    namespace: Annotated[MatchFilterIn | None, Matches(NAMESPACE)] = None
    """Matches the namespace."""


class _ByStorageClass(_MirroredSearch):
    storage_class_name: Annotated[MatchFilterIn | None, Matches("spec.storageClassName")] = None
    """Matches the storage class."""


class _ByNode(_MirroredSearch):
    node_name: Annotated[MatchFilterIn | None, Matches("spec.nodeName")] = None
    """Matches the node's name."""


class SearchNamespaces(_MirroredSearch):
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


class SearchPersistentVolumeClaims(_ByStorageClass, _ByNamespace):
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


class SearchPods(_ByReadiness, _ByNamespace, _ByNode):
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


class SearchServices(_ByNamespace):
    """Filters for services; all must match."""

    type: Annotated[MatchFilterIn | None, Matches("spec.type", OneOf(ServiceType))] = None
    """Matches the service's type."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MirroredKind(Kind[R]):
    api_version: str
    resource: str
    """Kubernetes' plural, which also names the cluster's check for this kind."""
    namespaced: bool

    @property
    def path(self) -> str:
        root = "apis" if "/" in self.api_version else "api"
        return f"/{root}/{self.api_version}/{self.resource}"


def _mirrored(
    model: type[R],
    noun: str,
    *,
    api_version: str = "v1",
    namespaced: bool = False,
    index_prefixes: tuple[tuple[str, ...], ...] = ((), ("clusterName",)),
    visibility: InCluster | None = None,
) -> MirroredKind[R]:
    resource = f"{model.__name__.lower()}s"
    return MirroredKind(
        model,
        noun,
        collection=resource,
        key=("clusterName", NAME, NAMESPACE) if namespaced else ("clusterName", NAME),
        # A mirrored object's display name is its name, so one index serves both orders.
        orders={**RECORD_ORDERS, NAME: NAME, "displayName": NAME},
        index_prefixes=index_prefixes,
        visibility=visibility or InCluster(namespace=NAMESPACE if namespaced else None),
        api_version=api_version,
        resource=resource,
        namespaced=namespaced,
    )


# A fleet can hold millions of these, too many to scan for one name or a rare label.
_NUMEROUS = ((), (NAME,), ("clusterName",), (LABEL_TERMS,))
_IN_NAMESPACE = ("clusterName", NAMESPACE)

NAMESPACES = _mirrored(
    Namespace,
    "namespace",
    index_prefixes=((), ("clusterName",), ("clusterName", NAME)),
    visibility=InCluster(namespace=NAME),
)
VOLUMES = _mirrored(PersistentVolume, "volume", index_prefixes=_NUMEROUS)
CLAIMS = _mirrored(
    PersistentVolumeClaim, "claim", namespaced=True, index_prefixes=(*_NUMEROUS, _IN_NAMESPACE)
)
ATTACHMENTS = _mirrored(VolumeAttachment, "volume attachment", api_version="storage.k8s.io/v1")
NODES = _mirrored(Node, "node")
PODS = _mirrored(
    Pod,
    "pod",
    namespaced=True,
    index_prefixes=(*_NUMEROUS, ("clusterName", "spec.nodeName"), _IN_NAMESPACE),
)
SERVICES = _mirrored(
    Service, "service", namespaced=True, index_prefixes=((), ("clusterName",), _IN_NAMESPACE)
)

MIRRORED_KINDS: tuple[MirroredKind[Any], ...] = (
    NAMESPACES,
    VOLUMES,
    CLAIMS,
    ATTACHMENTS,
    NODES,
    PODS,
    SERVICES,
)


def _has_address(service: Document) -> bool:
    is_balanced = value_at(service, "spec.type") == "LoadBalancer"
    return not is_balanced or bool(value_at(service, "status.loadBalancer.ingress"))


def _status_has(field: str, *values: object) -> Callable[[Document], bool]:
    return lambda record: value_at(record, f"status.{field}") in values


def _readiness(title: str, holds: Callable[[Document], bool], record: Document) -> Readiness:
    """Mirrored objects have no checks, so a wait shows their state as one."""
    status = record.get("status") or {}
    phase = status.get("phase") or ""
    check = WaitCheck(name="ready", title=title, message=status.get("message") or phase)
    if holds(record) or phase == "Succeeded":
        check.state = WaitCheckState.PASSED
        return Readiness(is_ready=True, checks=[check])
    if phase in ("Failed", "Lost") and not record["markedForDeletion"]:
        check.state, check.reason = WaitCheckState.FAILED, status.get("reason") or phase
        return Readiness(is_ready=False, checks=[check], failure=check)
    check.state = WaitCheckState.RUNNING
    return Readiness(is_ready=False, checks=[check])


MIRRORED = tuple(
    PublicKind(kind, partial(_readiness, title, holds))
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
