"""The spec and status of a Namespace."""

from datetime import datetime
from enum import StrEnum

from entities.base import Model
from entities.kubernetes.conditions import ConditionStatus


class NamespaceSpec(Model):
    """The settings of a namespace."""

    finalizers: list[str] | None = None
    """Clean-ups that must finish before the namespace can disappear."""


class NamespacePhase(StrEnum):
    """Whether a namespace is in use or being deleted."""

    ACTIVE = "Active"
    TERMINATING = "Terminating"


class NamespaceConditionType(StrEnum):
    """What can hold up the deletion of a namespace."""

    NAMESPACE_CONTENT_REMAINING = "NamespaceContentRemaining"
    NAMESPACE_DELETION_CONTENT_FAILURE = "NamespaceDeletionContentFailure"
    NAMESPACE_DELETION_DISCOVERY_FAILURE = "NamespaceDeletionDiscoveryFailure"
    NAMESPACE_DELETION_GROUP_VERSION_PARSING_FAILURE = "NamespaceDeletionGroupVersionParsingFailure"
    NAMESPACE_FINALIZERS_REMAINING = "NamespaceFinalizersRemaining"


class NamespaceCondition(Model):
    """One observation about the deletion of a namespace."""

    type: NamespaceConditionType
    """The obstacle that was checked for."""
    status: ConditionStatus
    """Whether the condition holds."""
    reason: str | None = None
    """A one-word cause for programs to match."""
    message: str | None = None
    """The cause, written for people."""
    last_transition_time: datetime | None = None
    """When `status` took its present value."""


class NamespaceStatus(Model):
    """The state of a namespace as its cluster reports it."""

    conditions: list[NamespaceCondition] | None = None
    """Why a deletion has not finished yet."""
    display_status: str | None = None
    """What kubectl prints under STATUS, which is the phase."""
    phase: NamespacePhase | None = None
    """Whether it is in use or being deleted."""
