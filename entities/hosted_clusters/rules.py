"""Defaults and checks for a hosted cluster's spec."""

from collections.abc import Iterator

from entities.base import Document, value_at
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.inputs import ClusterSpecIn
from entities.built_clusters.network import DNS_DOMAIN, POD_CIDR, SERVICE_CIDR, overlap
from entities.built_clusters.spec import AvailabilityMode
from entities.clouds.providers import PROVIDERS
from entities.errors import Violation
from entities.hosted_clusters.cluster import Component, HostedClusterSpec, HostedPlan
from entities.hosted_clusters.images import default_images
from entities.hosted_clusters.spec import HostedAccessType, HostedSpec
from entities.versions.table import VersionTable
from entities.versions.version import is_series, means

STORAGE_SIZE = "8Gi"
_FIRST_UNPRIVILEGED_PORT = 1024
_HA_REPLICAS = dict(zip(Component, (3, 3, 2, 2), strict=True))
_FIXED = (
    "availabilityMode",
    "image",
    "hosted.hostCluster",
    "hosted.etcd.replicas",
    "hosted.etcd.storageClassName",
    "hosted.etcd.storageSize",
    "hosted.access.type",
    "hosted.access.port",
)
_ONLY_FOR_PODS = (
    "apiCIDRs",
    "registryMirrors",
    "hosted.etcd.storageClassName",
    "hosted.etcd.storageSize",
    "hosted.access.type",
    "hosted.access.address",
    *(f"hosted.{each}.image" for each in Component),
)
_NEEDS_HOST = "needs hosted.hostCluster; without one, the control plane runs as local processes"


def merged(base: Document, over: Document) -> Document:
    both = {key for key, value in over.items() if isinstance(value, dict) and key in base}
    return base | over | {key: merged(base[key], over[key]) for key in both}


def with_defaults(table: VersionTable, wanted: ClusterSpecIn) -> ClusterSpecIn:
    """`plan` sets images and storage: an admission plugin may still change version or host."""
    is_ha = wanted.availability_mode is AvailabilityMode.HA and _can_scale(wanted)
    distribution = wanted.distribution or Distribution.KUBEADM
    # Without k3s's suffix, so that it still fits if a plugin picks the other distribution.
    release = table.default.version_for(distribution).removeprefix("v").partition("+")[0]
    if not _has_host(wanted) and table.process_releases:
        release = table.process_releases[-1]
    defaults = {
        "availabilityMode": AvailabilityMode.DEV,
        "distribution": Distribution.KUBEADM,
        "version": release,
        "podCIDR": POD_CIDR,
        "serviceCIDR": SERVICE_CIDR,
        "dnsDomain": DNS_DOMAIN,
        "hosted": {each: {"replicas": _HA_REPLICAS[each] if is_ha else 1} for each in Component},
    }
    return ClusterSpecIn.model_validate(merged(defaults, wanted.document()))


def plan(table: VersionTable, account: str, wanted: ClusterSpecIn) -> HostedClusterSpec:
    """From a spec that has its defaults and no faults."""
    assert wanted.distribution
    version = _version(table, wanted)
    derived = {
        "accountName": account,
        "version": version,
        "clusterServiceCIDR": wanted.service_cidr,
        "clusterInternalDnsHost": wanted.dns_domain,
    }
    sent = wanted.model_dump(exclude_none=True, exclude={"cloudflare_enabled"})
    pods = (
        {"hosted": _pod_defaults(table, wanted.distribution, version)} if _has_host(wanted) else {}
    )
    return HostedClusterSpec.model_validate(merged(pods, sent) | derived)


def changed_plan(stored: HostedPlan, wanted: HostedSpec | None) -> HostedPlan:
    return HostedPlan.model_validate(merged(stored.document(), wanted.document() if wanted else {}))


def as_input(spec: HostedClusterSpec) -> ClusterSpecIn:
    return ClusterSpecIn.model_validate({k: v for k, v in spec.document().items() if v != []})


def faults(table: VersionTable, wanted: ClusterSpecIn) -> Iterator[Violation]:
    """Validates a new cluster's spec, with its defaults applied."""
    try:
        _version(table, wanted)
    except ValueError as error:
        yield Violation("version", str(error))
    yield from _other_faults(wanted)


def _other_faults(wanted: ClusterSpecIn) -> Iterator[Violation]:
    yield from wanted.foreign_block()
    yield from wanted.repeated_registries()
    yield from overlap(wanted.pod_cidr or POD_CIDR, wanted.service_cidr or SERVICE_CIDR)
    if wanted.image:
        yield Violation("image", "is a machine's image; hosted.apiServer.image names a pod's")
    yield from (_pod_faults if _has_host(wanted) else _process_faults)(wanted)


def change_faults(stored: HostedClusterSpec, wanted: ClusterSpecIn) -> Iterator[Violation]:
    fixed = [*wanted.fixed_changes(stored, _FIXED)]
    yield from fixed
    sent = {"hosted": wanted.hosted.document()} if wanted.hosted else {}
    sent |= wanted.model_dump(exclude_none=True, include={*PROVIDERS, "api_cidrs"})
    after = ClusterSpecIn.model_validate(merged(as_input(stored).document(), sent))
    yield from (each for each in _other_faults(after) if each.path not in {v.path for v in fixed})


def _has_host(wanted: ClusterSpecIn) -> bool:
    return bool(wanted.hosted and wanted.hosted.host_cluster)


def _can_scale(wanted: ClusterSpecIn) -> bool:
    return _has_host(wanted) and wanted.distribution is not Distribution.K3S


def _pod_defaults(table: VersionTable, distribution: Distribution, version: str) -> Document:
    images = default_images(table, distribution, version)
    return merged(
        {"etcd": {"storageSize": STORAGE_SIZE}, "access": {"type": HostedAccessType.NODE_PORT}},
        {each: {"image": image} for each, image in images.items()},
    )


def _version(table: VersionTable, wanted: ClusterSpecIn) -> str:
    """Raises ValueError."""
    text, distribution = wanted.version or "", wanted.distribution or Distribution.KUBEADM
    if not _has_host(wanted):
        text = process_release(table, text)
    return table.resolve(distribution, text)


def process_release(table: VersionTable, text: str) -> str:
    """Raises ValueError unless `text` names a release whose programs can be installed."""
    releases = table.process_releases
    for release in releases:
        if means(text.partition("+")[0], release):
            return release if is_series(text) else text
    raise ValueError(
        f"cannot run as processes, whose releases are {', '.join(releases) or 'none'}; give one "
        "of those, or use a cluster that has a hosted.hostCluster"
    )


def _process_faults(wanted: ClusterSpecIn) -> Iterator[Violation]:
    sent = wanted.document()
    yield from (Violation(path, _NEEDS_HOST) for path in _ONLY_FOR_PODS if value_at(sent, path))
    yield from _single_copy_faults(wanted, _NEEDS_HOST)
    if wanted.distribution is Distribution.K3S:
        yield Violation("distribution", f"k3s {_NEEDS_HOST}")
    port = value_at(sent, "hosted.access.port")
    if port and port < _FIRST_UNPRIVILEGED_PORT:
        yield Violation("hosted.access.port", f"must be at least {_FIRST_UNPRIVILEGED_PORT}")


def _pod_faults(wanted: ClusterSpecIn) -> Iterator[Violation]:
    sent = wanted.document()
    if (
        wanted.api_cidrs
        and value_at(sent, "hosted.access.type") is not HostedAccessType.LOAD_BALANCER
    ):
        yield Violation("apiCIDRs", "needs hosted.access.type LoadBalancer; a node port is open")
    if wanted.distribution is Distribution.K3S:
        yield from _single_copy_faults(wanted, "needs the kubeadm distribution; k3s is one server")
        for each in Component:
            path = f"hosted.{each}.image"
            if each is not Component.API_SERVER and value_at(sent, path):
                yield Violation(path, "is not used by k3s, whose image is hosted.apiServer.image")


def _single_copy_faults(wanted: ClusterSpecIn, reason: str) -> Iterator[Violation]:
    if wanted.availability_mode is AvailabilityMode.HA:
        yield Violation("availabilityMode", f"HA {reason}")
    sent = wanted.document()
    for path in (f"hosted.{each}.replicas" for each in Component):
        if (value_at(sent, path) or 1) > 1:
            yield Violation(path, f"more than one {reason}")
