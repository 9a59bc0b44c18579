"""What an upgrade would run into."""

from enum import StrEnum

from pydantic import Field

from entities.base import Model
from entities.machines.local_volumes import LocalVolume
from entities.machines.outdated import ReplacementReason

MAX_FINDINGS = 500
"""Of each sort."""


class UpgradePlanPart(StrEnum):
    """One of the things that a plan checks."""

    REQUESTED_APIS = "REQUESTED_APIS"
    RELEASE_MANIFESTS = "RELEASE_MANIFESTS"
    VERSION_SKEW = "VERSION_SKEW"
    DISRUPTION_BUDGETS = "DISRUPTION_BUDGETS"
    LOCAL_VOLUMES = "LOCAL_VOLUMES"


class RemovedApiUse(Model):
    """A use of an API version that the new Kubernetes does not serve."""

    api_version: str
    """Such as `networking.k8s.io/v1beta1`."""
    resource: str
    """The resource that was requested, such as `servicecidrs`, or the kind in a manifest."""
    removed_in: str
    """The first series without it."""
    replacement: str | None = None
    """The API version to use instead, if the table of versions names one."""
    release: str | None = None
    """The Helm release whose manifest has it, as `namespace/name`; null for a request."""
    object_name: str | None = None
    """The object's name in that manifest."""


class VersionSkew(Model):
    """A node whose kubelet is, or would be, too far from the API server."""

    node_name: str
    """The node."""
    kubelet_version: str
    """What it runs."""
    message: str
    """What is wrong, and what to do."""


class BlockingBudget(Model):
    """A PodDisruptionBudget that would refuse an eviction now."""

    namespace: str
    """Its namespace."""
    name: str
    """Its name."""
    message: str
    """Why."""


class MachineToReplace(Model):
    """A machine of a managed cluster that the upgrade would replace."""

    name: str
    """The machine."""
    pool_name: str | None = None
    """Its pool; null in the control plane."""
    version: str
    """What it runs."""
    reasons: list[ReplacementReason]
    """Why it would be replaced."""


class UncheckedPart(Model):
    """Something that a plan could not check, in whole or in part."""

    part: UpgradePlanPart
    """What."""
    reason: str
    """Why."""


class ClusterUpgradePlan(Model):
    """What an upgrade would run into. Each list of findings holds up to 500."""

    cluster_name: str
    """The cluster."""
    from_version: str | None = None
    """What it runs; null if it has never answered."""
    to_version: str
    """The version that was checked."""
    refusal: str | None = None
    """Why it cannot go there in one step, with the path to take; null if it can."""
    has_obstacles: bool = False
    """True for a `refusal`, a removed API, skew, a blocking budget or a local volume. False means
    that all is well only if `unchecked` is empty."""
    removed_apis: list[RemovedApiUse] = Field(default_factory=list)
    """Those requested from the API server that answered since it started, and those in the
    deployed revisions of Helm releases, whoever installed them."""
    version_skew: list[VersionSkew] = Field(default_factory=list)
    """Nodes outside Kubernetes' rules for skew, now or afterwards."""
    blocking_budgets: list[BlockingBudget] = Field(default_factory=list)
    """Budgets that would hold up a drain."""
    local_volumes: list[LocalVolume] = Field(default_factory=list)
    """Volumes that would be lost with `machines`. For a hosted or attached cluster, those on any
    node."""
    machines: list[MachineToReplace] = Field(default_factory=list)
    """In the order of their replacement. Only managed clusters have any."""
    notes: list[str] = Field(default_factory=list)
    """What else to know before this upgrade."""
    unchecked: list[UncheckedPart] = Field(default_factory=list)
    """What could not be checked."""
