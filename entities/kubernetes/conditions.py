"""The observations that controllers attach to an object's status."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from entities.base import Document, Model, objects_at


class ConditionStatus(StrEnum):
    """Whether a condition holds, as far as its controller can tell."""

    FALSE = "False"
    TRUE = "True"
    UNKNOWN = "Unknown"


class Condition(Model):
    """One observation about an object."""

    type: str
    """What was observed, such as `Ready`; any controller may add its own."""
    status: ConditionStatus
    """Whether the condition holds."""
    reason: str | None = None
    """A one-word cause for programs to match."""
    message: str | None = None
    """The cause, written for people."""
    last_transition_time: datetime | None = None
    """When `status` took its present value."""


def holds(condition_type: str, conditions: Iterable[Condition] | None) -> bool:
    return any(
        condition.type == condition_type and condition.status is ConditionStatus.TRUE
        for condition in conditions or ()
    )


def true_condition(subject: Document, name: str) -> Document | None:
    """Of an object as its cluster sends it."""
    conditions = objects_at(subject, "status.conditions")
    return next((c for c in conditions if (c.get("type"), c.get("status")) == (name, "True")), None)


def is_ready(pod_or_node: Document | None) -> bool:
    return true_condition(pod_or_node or {}, "Ready") is not None
