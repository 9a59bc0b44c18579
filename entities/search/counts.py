"""What each kind can be counted by, and the shape of the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from entities.base import Document, Model
from entities.clusters.cluster import SearchCluster
from entities.machines.machine import SearchMachines
from entities.mirror import kinds as core
from entities.mirror.certificates import SearchTlsCertificates
from entities.mirror.ingresses import SearchIngresses
from entities.mirror.installed_releases import SearchInstalledReleases
from entities.mirror.storage_classes import SearchStorageClasses
from entities.mirror.warnings import OBJECT_KIND, OBJECT_NAME, SearchWarningEvents
from entities.node_pools.pool import SearchNodepool
from entities.records.kind import CLUSTER_NAME, NAME
from entities.records.search import Search
from entities.records.type_names import graphql_name
from entities.registry import RecordKind
from entities.releases.release import SearchHelmRelease
from entities.search.by_name import cluster_path, namespace_path
from entities.workloads.kinds import SearchWorkloads

DEFAULT_GROUPS, MAX_GROUPS = 100, 1000
MAX_GROUP_KEYS = 5
"""Of fields, and of labels."""


class CountGroup(Model):
    """The records that share some values."""

    values: list[str | None]
    """One for each of `by`, then one for each of `byLabels`. Null where the records have none."""
    count: int
    """How many there are."""
    stale_count: int
    """How many of them are counted as last seen, because their cluster is stale."""


class GroupedCount(Model):
    """How many records there are with each combination of values."""

    groups: list[CountGroup]
    """The largest first, and at most `limit`."""
    total: int
    """How many records match, in all groups."""
    group_count: int
    """How many groups there are, including those beyond `limit`."""
    is_truncated: bool
    """True when `groups` lacks some."""
    stale_clusters: list[str]
    """The clusters whose part of these counts may be missing or out of date."""


@dataclass(frozen=True)
class Grouping:
    """One count, in stored paths."""

    place: Document
    search: Search | None
    paths: Sequence[str]
    labels: Sequence[str]
    cluster_path: str
    stale: Sequence[str]
    """The names of the stale clusters."""


@dataclass(frozen=True)
class Countable:
    kind: RecordKind
    name: str
    """Its field of `infra_count`."""
    filters: type[Search]
    own_fields: Mapping[str, str]
    """The path of each. It holds one value, which everybody who sees the record may know."""

    @property
    def choices_name(self) -> str:
        """The enum of its fields."""
        return f"{graphql_name(self.kind)}CountField"

    @cached_property
    def fields(self) -> Mapping[str, str]:
        places = {CLUSTER_NAME: cluster_path(self.kind), "namespace": namespace_path(self.kind)}
        inside = {name: path for name, path in places.items() if path and path != NAME}
        return {**inside, **self.own_fields}


def _at(parent: str, *names: str) -> dict[str, str]:
    return {name: f"{parent}.{name}" for name in names}


def _own(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_READY, _STATUS = _at("status", "isReady"), _at("status", "displayStatus", "phase")
_CLASS, _NODE = _at("spec", "storageClassName"), _at("spec", "nodeName")
_SOFTWARE = ("kubeletVersion", "containerRuntimeVersion", "kernelVersion", "osImage")

COUNTABLE = (
    Countable(
        RecordKind.CLUSTER,
        "clusters",
        SearchCluster,
        _own("kubernetesVersion")
        | _at("spec", "cloudProvider", "region", "distribution")
        | _at("status", "phase", "isReady"),
    ),
    Countable(
        RecordKind.NODE_POOL, "nodePools", SearchNodepool, _at("spec", "cloudProvider") | _READY
    ),
    Countable(
        RecordKind.MACHINE,
        "machines",
        SearchMachines,
        _own("poolName", "phase")
        | _at("spec", "role", "instanceType", "zone", "architecture", "spot"),
    ),
    Countable(
        RecordKind.HELM_RELEASE,
        "helmReleases",
        SearchHelmRelease,
        {"chartName": "spec.chartName", "chartVersion": "status.deployedVersion"}
        | _at("status", "isReady", "drifted"),
    ),
    Countable(
        RecordKind.INSTALLED_RELEASE,
        "installedReleases",
        SearchInstalledReleases,
        _at("spec", "chartName", "chartVersion", "appVersion") | _at("status", "releaseStatus"),
    ),
    Countable(RecordKind.NAMESPACE, "namespaces", core.SearchNamespaces, {"name": NAME} | _STATUS),
    Countable(
        RecordKind.NODE,
        "nodes",
        core.SearchNodes,
        _at("status.nodeInfo", *_SOFTWARE, "operatingSystem", "architecture")
        | _at("status", "displayStatus", "isReady"),
    ),
    Countable(
        RecordKind.WORKLOAD,
        "workloads",
        SearchWorkloads,
        {"name": NAME} | _own("kind") | _at("status", "health", "reason"),
    ),
    Countable(RecordKind.POD, "pods", core.SearchPods, _STATUS | _READY | _NODE),
    Countable(RecordKind.SERVICE, "services", core.SearchServices, _at("spec", "type")),
    Countable(RecordKind.PERSISTENT_VOLUME, "pvs", core.SearchPersistentVolumes, _STATUS | _CLASS),
    Countable(
        RecordKind.PERSISTENT_VOLUME_CLAIM,
        "pvcs",
        core.SearchPersistentVolumeClaims,
        _STATUS | _CLASS,
    ),
    Countable(
        RecordKind.VOLUME_ATTACHMENT,
        "volumeAttachments",
        core.SearchVolumeAttachments,
        _at("spec", "attacher", "nodeName") | _at("status", "attached"),
    ),
    Countable(RecordKind.INGRESS, "ingresses", SearchIngresses, _at("spec", "ingressClassName")),
    Countable(
        RecordKind.TLS_CERTIFICATE,
        "tlsCertificates",
        SearchTlsCertificates,
        _own("issuer", "state"),
    ),
    Countable(
        RecordKind.STORAGE_CLASS,
        "storageClasses",
        SearchStorageClasses,
        {"name": NAME} | _own("provisioner", "reclaimPolicy", "isDefault"),
    ),
    Countable(
        RecordKind.WARNING_EVENT,
        "warnings",
        SearchWarningEvents,
        {"objectKind": OBJECT_KIND, "objectName": OBJECT_NAME} | _own("reason"),
    ),
)
