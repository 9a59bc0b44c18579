"""The Kubernetes versions that can be hosted, each with its defaults."""

import re
from dataclasses import dataclass

from entities.built_clusters.distribution import Distribution, check_version

REGISTRY = "registry.k8s.io"
_MINOR = re.compile(r"v?(1\.\d{1,2})(\.[^.]+)?", re.ASCII)


@dataclass(frozen=True)
class KubernetesSeries:
    minor: str
    release: str
    """The default, and the one whose programs run as processes."""
    etcd_tag: str
    coredns_tag: str

    @property
    def etcd_image(self) -> str:
        return f"{REGISTRY}/etcd:{self.etcd_tag}"

    @property
    def coredns_image(self) -> str:
        return f"{REGISTRY}/coredns/coredns:{self.coredns_tag}"


SERIES = {
    each.minor: each
    for each in (
        KubernetesSeries("1.33", "1.33.4", etcd_tag="3.5.24-0", coredns_tag="v1.12.0"),
        KubernetesSeries("1.34", "1.34.3", etcd_tag="3.6.5-0", coredns_tag="v1.12.1"),
    )
}
DEFAULT_SERIES = SERIES["1.34"]


def series_of(version: str) -> KubernetesSeries:
    found = _MINOR.fullmatch(version.strip())
    if not (found and found[1] in SERIES):
        raise _unsupported()
    return SERIES[found[1]]


def full_version(distribution: Distribution, text: str) -> str:
    """`v1.34.3` or `v1.34.3+k3s1`, from a release or from a series such as `1.34`."""
    series = series_of(text)
    try:
        return check_version(distribution, series.release if is_series(text) else text)
    except ValueError:
        raise _unsupported() from None


def is_series(text: str) -> bool:
    return text.strip().removeprefix("v") in SERIES


def upstream_image(program: str, version: str) -> str:
    """The image of `kube-apiserver`, `kube-proxy` and their like."""
    return f"{REGISTRY}/{program}:{version.partition('+')[0]}"


def k3s_image(version: str) -> str:
    return f"rancher/k3s:{version.replace('+', '-')}"


def _unsupported() -> ValueError:
    return ValueError(
        f"cannot be hosted; the supported versions are {', '.join(SERIES)}, or a full release of "
        f"one, such as {DEFAULT_SERIES.release}"
    )
