"""Defaults and checks for a hosted cluster's spec."""

from collections.abc import Iterator

from entities.base import Document, value_at
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.inputs import CANNOT_CHANGE, ClusterSpecIn
from entities.built_clusters.network import DNS_DOMAIN, POD_CIDR, SERVICE_CIDR, overlap
from entities.built_clusters.spec import AvailabilityMode
from entities.clouds.providers import PROVIDERS
from entities.errors import Violation
from entities.hosted_clusters.cluster import Component, HostedClusterSpec, HostedPlan
from entities.hosted_clusters.components import PROGRAMS
from entities.hosted_clusters.spec import HostedAccessType, HostedSpec
from entities.hosted_clusters.versions import (
    DEFAULT_SERIES,
    full_version,
    is_series,
    k3s_image,
    series_of,
    upstream_image,
)

STORAGE_SIZE = "8Gi"
_FIRST_UNPRIVILEGED_PORT = 1024
_HA_REPLICAS = dict(zip(Component, (3, 3, 2, 2), strict=True))
_FIXED = (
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


def with_defaults(wanted: ClusterSpecIn) -> ClusterSpecIn:
    """`plan` sets images and storage: an admission plugin may still change version or host."""
    is_ha = wanted.availability_mode is AvailabilityMode.HA and _can_scale(wanted)
    defaults = {
        "availabilityMode": AvailabilityMode.DEV,
        "distribution": Distribution.KUBEADM,
        "version": DEFAULT_SERIES.release,
        "podCIDR": POD_CIDR,
        "serviceCIDR": SERVICE_CIDR,
        "dnsDomain": DNS_DOMAIN,
        "hosted": {each: {"replicas": _HA_REPLICAS[each] if is_ha else 1} for each in Component},
    }
    return ClusterSpecIn.model_validate(merged(defaults, wanted.document()))


def plan(account: str, wanted: ClusterSpecIn) -> HostedClusterSpec:
    """From a spec that has its defaults and no faults."""
    assert wanted.distribution
    assert wanted.version
    version = full_version(wanted.distribution, wanted.version)
    derived = {
        "accountName": account,
        "version": version,
        "clusterServiceCIDR": wanted.service_cidr,
        "clusterInternalDnsHost": wanted.dns_domain,
    }
    sent = wanted.model_dump(exclude_none=True, exclude={"cloudflare_enabled"})
    pods = {"hosted": _pod_defaults(wanted.distribution, version)} if _has_host(wanted) else {}
    return HostedClusterSpec.model_validate(merged(pods, sent) | derived)


def changed_plan(stored: HostedPlan, wanted: HostedSpec | None) -> HostedPlan:
    return HostedPlan.model_validate(merged(stored.document(), wanted.document() if wanted else {}))


def as_input(spec: HostedClusterSpec) -> ClusterSpecIn:
    return ClusterSpecIn.model_validate({k: v for k, v in spec.document().items() if v != []})


def faults(wanted: ClusterSpecIn) -> Iterator[Violation]:
    """Validates a complete spec, with its defaults applied."""
    yield from wanted.foreign_block()
    yield from wanted.repeated_registries()
    yield from overlap(wanted.pod_cidr or POD_CIDR, wanted.service_cidr or SERVICE_CIDR)
    yield from _version_faults(wanted)
    if wanted.image:
        yield Violation("image", "is a machine's image; hosted.apiServer.image names a pod's")
    yield from (_pod_faults if _has_host(wanted) else _process_faults)(wanted)


def change_faults(stored: HostedClusterSpec, wanted: ClusterSpecIn) -> Iterator[Violation]:
    fixed = [*wanted.fixed_changes(stored, _FIXED)]
    if wanted.version and not _is_version(stored, wanted.version):
        fixed.append(Violation("version", CANNOT_CHANGE))
    yield from fixed
    sent = {"hosted": wanted.hosted.document()} if wanted.hosted else {}
    sent |= wanted.model_dump(exclude_none=True, include={*PROVIDERS, "api_cidrs"})
    after = ClusterSpecIn.model_validate(merged(as_input(stored).document(), sent))
    yield from (each for each in faults(after) if each.path not in {v.path for v in fixed})


def _has_host(wanted: ClusterSpecIn) -> bool:
    return bool(wanted.hosted and wanted.hosted.host_cluster)


def _can_scale(wanted: ClusterSpecIn) -> bool:
    return _has_host(wanted) and wanted.distribution is not Distribution.K3S


def _is_version(stored: HostedClusterSpec, text: str) -> bool:
    try:
        if is_series(text):
            return series_of(text) == series_of(stored.version)
        return full_version(stored.distribution, text) == stored.version
    except ValueError:
        return False


def _pod_defaults(distribution: Distribution, version: str) -> Document:
    if distribution is Distribution.K3S:
        images = {Component.API_SERVER: k3s_image(version)}
    else:
        images = {each: upstream_image(program, version) for each, program in PROGRAMS.items()}
        images[Component.ETCD] = series_of(version).etcd_image
    return merged(
        {"etcd": {"storageSize": STORAGE_SIZE}, "access": {"type": HostedAccessType.NODE_PORT}},
        {each: {"image": image} for each, image in images.items()},
    )


def _version_faults(wanted: ClusterSpecIn) -> Iterator[Violation]:
    try:
        version = full_version(wanted.distribution or Distribution.KUBEADM, wanted.version or "")
    except ValueError as error:
        yield Violation("version", str(error))
        return
    series = series_of(version)
    if not _has_host(wanted) and version.partition("+")[0] != f"v{series.release}":
        message = f"runs as processes only in release {series.release}; give {series.minor}"
        yield Violation("version", message)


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
