"""What a mirrored node's labels and provider id say of it, in managed and attached clusters."""

from entities.base import Document, value_at
from entities.machines.machine import (
    CONTROL_PLANE_LABEL,
    INSTANCE_ID_LABEL,
    INSTANCE_TYPE_LABEL,
    POOL_LABEL,
    PROVIDER_LABEL,
    REGION_LABEL,
    ZONE_LABEL,
    MachineRole,
)

_POOL_LABELS = (
    POOL_LABEL,
    "eks.amazonaws.com/nodegroup",
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
)


def role(node: Document) -> MachineRole:
    """What its role labels say; a node without one is a worker."""
    found = _label(node, CONTROL_PLANE_LABEL, "node-role.kubernetes.io/master")
    return MachineRole.WORKER if found is None else MachineRole.CONTROL_PLANE


def pool_name(node: Document) -> str | None:
    """Its node pool, or in an attached cluster its EKS, Karpenter, GKE or AKS one."""
    return _label(node, *_POOL_LABELS)


def provider(node: Document) -> str | None:
    """Its cloud: `aws`, `gcp`, or whatever else its provider id begins with."""
    scheme, _ = _provider_id(node)
    return _label(node, PROVIDER_LABEL) or {"gce": "gcp"}.get(scheme, scheme) or None


def region(node: Document) -> str | None:
    """Its cloud region."""
    return _label(node, REGION_LABEL)


def zone(node: Document) -> str | None:
    """Its zone."""
    return _label(node, ZONE_LABEL)


def instance_id(node: Document) -> str | None:
    """The cloud's id for its machine."""
    _, path = _provider_id(node)
    return _label(node, INSTANCE_ID_LABEL) or path.rpartition("/")[2] or None


def instance_type(node: Document) -> str | None:
    """The size of its machine."""
    return _label(node, INSTANCE_TYPE_LABEL)


def _label(node: Document, *keys: str) -> str | None:
    labels = value_at(node, "metadata.labels") or {}
    return next((labels[key] for key in keys if key in labels), None)


def _provider_id(node: Document) -> tuple[str, str]:
    scheme, separator, path = (value_at(node, "spec.providerID") or "").partition("://")
    return (scheme, path) if separator else ("", scheme)
