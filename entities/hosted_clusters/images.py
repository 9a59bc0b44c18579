"""The images of a hosted control plane's pods."""

from entities.built_clusters.distribution import Distribution
from entities.hosted_clusters.cluster import Component
from entities.hosted_clusters.components import PROGRAMS
from entities.versions.table import REGISTRY, VersionTable


def upstream_image(program: str, version: str) -> str:
    """The image of `kube-apiserver`, `kube-proxy` and their like."""
    return f"{REGISTRY}/{program}:{version.partition('+')[0]}"


def default_images(
    table: VersionTable, distribution: Distribution, version: str
) -> dict[Component, str]:
    if distribution is Distribution.K3S:
        return {Component.API_SERVER: f"rancher/k3s:{version.replace('+', '-')}"}
    images = {each: upstream_image(program, version) for each, program in PROGRAMS.items()}
    del images[Component.ETCD]
    parts = table.components_of(version)
    return images | ({Component.ETCD: parts.etcd_image} if parts else {})
