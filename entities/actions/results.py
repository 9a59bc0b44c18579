"""What was done in a cluster."""

from datetime import datetime
from enum import StrEnum

from entities.base import Model


class ActionResult(Model):
    """What an action did to an object, or in a dry run would do."""

    changed: bool
    """False if it was already as asked, or already gone."""
    uid: str | None = None
    """The object's `metadata.uid`; null if it was gone."""
    generation: int | None = None
    """A workload's `metadata.generation` afterwards. Until the mirror has that, the workload's
    health is the one from before."""
    warning: str | None = None
    """Why it may not have the effect that one expects."""


class DrainedPodState(StrEnum):
    """`EVICTED` by this call, `TERMINATING` since before it, `BLOCKED` for now, or `LEFT` on the
    node for good."""

    EVICTED = "EVICTED"
    TERMINATING = "TERMINATING"
    BLOCKED = "BLOCKED"
    LEFT = "LEFT"


class DrainedPod(Model):
    """A pod on a node that is being drained."""

    namespace: str
    """Its namespace."""
    name: str
    """Its name."""
    state: DrainedPodState
    """What became of it."""
    reason: str | None = None
    """Why it is blocked or left."""


class DrainProgress(Model):
    """How far a drain has come. It goes on only while the mutation is repeated."""

    done: bool
    """Whether every pod that has to leave is gone."""
    cordoned: bool
    """Whether this call cordoned the node."""
    started_at: datetime
    """Pass it to the next call."""
    pods: list[DrainedPod]
    """Those that this call found on the node."""
