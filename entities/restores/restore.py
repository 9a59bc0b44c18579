"""What a cluster's record says of its latest restore."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Id, Internal, Model, now
from entities.records.record import new_id

NOT_BROUGHT_BACK = "A backup holds Kubernetes objects, and not the contents of volumes."
REVISION_GAP = 10**9
"""More writes than a cluster makes between a backup and its restore."""


class ClusterRestoreState(StrEnum):
    """`REFUSED` ended before the cluster was touched. `FAILED` waits for `infra_retryCluster`, or
    for another restore."""

    RUNNING = "RUNNING"
    REFUSED = "REFUSED"
    FAILED = "FAILED"
    DONE = "DONE"


class ClusterRestore(Model):
    """A return to a backup. It brings back Kubernetes objects, and not the contents of volumes."""

    state: ClusterRestoreState = ClusterRestoreState.RUNNING
    """How far it has come. While it runs, `status.checks` has each step."""
    backup_id: str
    """The backup that it restores."""
    version: str
    """The Kubernetes version of that backup, which the cluster returns to."""
    message: str = ""
    """What it is doing, why it stopped, or what it did not bring back."""
    undo_backup_id: str | None = None
    """The backup of what was there before, if one could be taken."""
    started_at: datetime = Field(default_factory=now)
    """When it was asked for."""
    finished_at: datetime | None = None
    """When it was done or refused."""
    attempt: Annotated[Id, Internal] = Field(default_factory=new_id)
    backup_time: Annotated[datetime, Internal]
    revision: Annotated[int, Internal]
    """At which the restored etcd starts."""
    images: Annotated[dict[str, str], Internal] = Field(default_factory=dict)
    """Those of `version`, by component, for a control plane of pods."""
    left_out: Annotated[list[str], Internal] = Field(default_factory=list)
    """A sentence for each part of a deleted cluster that could not be made again."""
    skips_backup: Annotated[bool, Internal] = False
    may_destroy_volumes: Annotated[bool, Internal] = False
    has_begun: Annotated[bool, Internal] = False
    """Stored before the control plane is touched. From then on, only a restore brings it back."""
    completed: Annotated[dict[str, str], Internal] = Field(default_factory=dict)
    """The message of each step that must not be repeated, by its name."""
    sent_to: Annotated[str | None, Internal] = None
    """The machine that has taken the snapshot."""

    @property
    def is_open(self) -> bool:
        return self.state in (ClusterRestoreState.RUNNING, ClusterRestoreState.FAILED)


def next_revision(of_backup: int, earlier: ClusterRestore | None) -> int:
    """Above all that clients have seen, also if a later backup was restored before this one."""
    return max(of_backup, earlier.revision if earlier else 0) + REVISION_GAP
