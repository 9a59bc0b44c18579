"""The Kubernetes distributions that a managed cluster can run, and their versions."""

import re
from enum import StrEnum

_DEFAULT = "1.34.3"
_MINORS = range(33, 36)
_VERSION = re.compile(r"v?(1\.([1-9]\d)\.(?:0|[1-9]\d?))(\+k3s[1-9]\d?)?", re.ASCII)


class Distribution(StrEnum):
    """What installs Kubernetes on a cluster's machines: k3s, or upstream's kubeadm."""

    K3S = "k3s"
    KUBEADM = "kubeadm"


def default_version(distribution: Distribution) -> str:
    return check_version(distribution, _DEFAULT)


def check_version(distribution: Distribution, text: str) -> str:
    """The version as its kubelet reports it, such as `v1.34.3` or `v1.34.3+k3s1`."""
    found = _VERSION.fullmatch(text.strip())
    is_k3s = distribution == Distribution.K3S
    if not found or int(found[2]) not in _MINORS or (found[3] and not is_k3s):
        raise ValueError(
            f"is not a supported {distribution} version; give a full release of 1.{_MINORS[0]} "
            f"to 1.{_MINORS[-1]}, such as {default_version(distribution)}"
        )
    return f"v{found[1]}{found[3] or '+k3s1'}" if is_k3s else f"v{found[1]}"
