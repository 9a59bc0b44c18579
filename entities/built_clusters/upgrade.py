"""What a cluster's record says of its latest upgrade."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model, now

UPGRADE_CHECK_PREFIX = "upgrade"
"""The names of an upgrade's checks start with it."""
CONTROL_PLANE_STEP = "upgradeControlPlane"
JOIN_FAILED = "JOIN_FAILED"
"""The reason of a check that has stopped at a replacement that did not join."""
RESUME = "infra_resumeClusterUpgrade"


class ClusterUpgradeState(StrEnum):
    """`FAILED` waits for a person, with the remaining old machines still serving."""

    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    FAILED = "FAILED"
    DONE = "DONE"


class JoinFailure(Model):
    """A replacement that never became a node. It stops the replacing until somebody resumes."""

    message: str
    console: str | None = None


class Outgoing(Model):
    """What a part of a hosted cluster runs until its turn comes."""

    version: str
    image: str | None = None


class ClusterUpgrade(Model):
    """A change of version, or another replacement of the control plane's machines."""

    state: ClusterUpgradeState = ClusterUpgradeState.RUNNING
    """How far it has come. `status.checks` has each step."""
    from_version: str
    """The control plane's version when it began."""
    to_version: str
    """The version that it leads to. The same, if only machines change or certificates are due."""
    message: str = ""
    """What it is doing, or why it stopped."""
    started_at: datetime = Field(default_factory=now)
    """When it began."""
    finished_at: datetime | None = None
    """When it was done."""
    backup_after: Annotated[datetime, Internal] = Field(default_factory=now)
    """It needs a proven backup that is newer than this."""
    is_backed_up: Annotated[bool, Internal] = False
    has_control_plane: Annotated[bool, Internal] = False
    """Whether the control plane and the add-ons are done."""
    pool_name: Annotated[str | None, Internal] = None
    """The pool whose turn it is."""
    failure: Annotated[JoinFailure | None, Internal] = None
    outgoing: Annotated[dict[str, Outgoing], Internal] = Field(default_factory=dict)
    """For a hosted cluster: by step, those whose turn has not come."""
    etcd_first: Annotated[str | None, Internal] = None
    """An image that its etcd has yet to run on the way."""
    has_moved: Annotated[bool, Internal] = False
    """Whether any of its steps has had its turn."""

    def ask_for_new_backup(self) -> None:
        """It may have stood still for long."""
        if not self.has_control_plane:
            self.is_backed_up, self.backup_after = False, now()

    @property
    def is_done(self) -> bool:
        return self.state is ClusterUpgradeState.DONE
