"""The Kubernetes distributions that a built cluster can run, and the form of their versions."""

import re
from enum import StrEnum

_VERSION = re.compile(r"v?(1\.[1-9]\d\.(?:0|[1-9]\d?))(\+k3s[1-9]\d?)?", re.ASCII)


class Distribution(StrEnum):
    """What installs Kubernetes on a cluster's machines: k3s, or upstream's kubeadm."""

    K3S = "k3s"
    KUBEADM = "kubeadm"


def check_version(distribution: Distribution, text: str) -> str:
    """A full release as its kubelet reports it, such as `v1.34.3` or `v1.34.3+k3s1`."""
    found = _VERSION.fullmatch(text.strip())
    is_k3s = distribution == Distribution.K3S
    if not found or (found[2] and not is_k3s):
        raise ValueError(f"is not a full {distribution} version, such as 1.34.3")
    return f"v{found[1]}{found[2] or '+k3s1'}" if is_k3s else f"v{found[1]}"
