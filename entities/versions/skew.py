"""Kubernetes' rules for how far a kubelet may be from its API server."""

from collections.abc import Iterable

from entities.base import Document, text_at
from entities.names import some_of
from entities.records.kind import NAME
from entities.versions.version import Version, parsed, reported

MAX_KUBELET_LAG = 3
_MAX_NAMED = 10


def kubelet_of(node: Document) -> Version | None:
    return reported(text_at(node, "status.nodeInfo.kubeletVersion"))


def lagging_refusal(nodes: Iterable[Document], version: str) -> str | None:
    """Why a control plane with these nodes cannot go to `version`."""
    oldest = parsed(version).minor - MAX_KUBELET_LAG
    names = [text_at(it, NAME) for it in nodes if (own := kubelet_of(it)) and own.minor < oldest]
    if not names:
        return None
    return (
        f"would leave {some_of(sorted(names), _MAX_NAMED)} more than {MAX_KUBELET_LAG} minor "
        f"versions behind. First bring each to 1.{oldest} or later, or delete its Node"
    )
