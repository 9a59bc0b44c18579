"""How far a rollout has come. All that it needs to go on after a restart is here."""

from datetime import datetime
from enum import StrEnum
from secrets import token_hex
from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model, now
from entities.records.record import CreatedOrUpdatedBy


class RolloutPhase(StrEnum):
    """Where a rollout or a stage stands. `Waiting` is for clusters that are offline, in no stage,
    or held from an uninstall. Only a stage is `Pending`, until its turn comes."""

    PENDING = "Pending"
    PROGRESSING = "Progressing"
    AWAITING_APPROVAL = "AwaitingApproval"
    WAITING = "Waiting"
    PAUSED = "Paused"
    FAILED = "Failed"
    ROLLING_BACK = "RollingBack"
    ROLLED_BACK = "RolledBack"
    COMPLETED = "Completed"


class RolloutClusterState(StrEnum):
    """Where one cluster stands in the present revision's rollout."""

    PENDING = "Pending"
    OFFLINE = "Offline"
    DEPLOYING = "Deploying"
    SOAKING = "Soaking"
    DONE = "Done"
    FAILED = "Failed"
    SKIPPED = "Skipped"
    UNSTAGED = "Unstaged"
    ROLLING_BACK = "RollingBack"
    ROLLED_BACK = "RolledBack"
    REMOVAL_HELD = "RemovalHeld"
    REMOVING = "Removing"


State = RolloutClusterState
NOT_STARTED = (State.PENDING, State.OFFLINE, State.UNSTAGED)
AT_WORK = (State.DEPLOYING, State.SOAKING, State.ROLLING_BACK)
LEAVING = (State.REMOVAL_HELD, State.REMOVING)


class RestorePoint(Model):
    revision: int
    """The rollout's, or 0 for what the cluster had before any."""
    in_cluster: int
    """What the cluster calls it."""
    attempt: str = ""
    """The one that brought it there."""


class RolloutCluster(Model):
    """One cluster's part in a rollout."""

    cluster_name: str
    """The cluster's name."""
    stage: str | None = None
    """Null if it is in none."""
    state: RolloutClusterState = State.PENDING
    """Where it stands."""
    message: str = ""
    """What it waits for, or why it failed. If it is `Done`, what has gone wrong there since."""
    since: datetime = Field(default_factory=now)
    """When it took that state. For `Soaking`, when the soak began."""
    cluster_id: Annotated[str, Internal]
    variant: Annotated[str, Internal] = ""
    """Changes whenever the cluster is to get something else within one revision."""
    attempt: Annotated[str, Internal] = ""
    """Names the last change that it was started on, so that the owner makes that only once."""
    checked_at: Annotated[datetime | None, Internal] = None
    unhealthy_since: Annotated[datetime | None, Internal] = None
    lapses: Annotated[int, Internal] = 0
    """How often this attempt has turned unhealthy during its soak."""
    last_good: Annotated[RestorePoint | None, Internal] = None
    return_to: Annotated[RestorePoint | None, Internal] = None
    """Where a rollback takes it."""

    def become(self, state: RolloutClusterState, message: str = "") -> None:
        if state is not self.state:
            self.state, self.since = state, now()
        self.message = message

    def begin(self, state: RolloutClusterState) -> None:
        self.attempt, self.checked_at, self.unhealthy_since = token_hex(8), None, None
        self.lapses = 0
        self.become(state)

    def reach(self, revision: int, in_cluster: int) -> None:
        self.last_good = RestorePoint(
            revision=revision, in_cluster=in_cluster, attempt=self.attempt
        )

    def reset(self) -> None:
        self.attempt = ""
        self.become(State.PENDING)


class RolloutApproval(Model):
    """Somebody's consent to the present revision in one stage."""

    stage: str
    """The stage's name."""
    approved_by: CreatedOrUpdatedBy
    """Who gave it."""
    time: datetime = Field(default_factory=now)
    """When."""


class RolloutStageProgress(Model):
    """How far one stage has come."""

    name: str
    """The stage's name."""
    phase: RolloutPhase
    """Where it stands."""
    message: str = ""
    """What it waits for, or why it failed."""
    total: int
    """How many clusters it has."""
    done: int
    """How many of them are done."""


class RolloutProgress(Model):
    """The rollout of the present revision."""

    revision: int = 1
    """Rises with each change of what the clusters are to get."""
    phase: RolloutPhase = RolloutPhase.PROGRESSING
    """Where it stands."""
    message: str = ""
    """What it waits for, or why it stopped."""
    is_paused: bool = False
    """While true, no cluster is started or removed."""
    approvals: list[RolloutApproval] = Field(default_factory=list)
    """Those of this revision."""
    stages: list[RolloutStageProgress] = Field(default_factory=list)
    """In order."""
    clusters: list[RolloutCluster] = Field(default_factory=list)
    """By stage, and then by name."""
    retries: Annotated[int, Internal] = 0
    """So that a second failure of one revision is an event too."""
    undone_because: Annotated[str, Internal] = ""
    """Set from a rollback on, until a retry or a new revision."""
    begun: Annotated[list[str], Internal] = Field(default_factory=list)
    """The stages that have started a cluster since the revision began or was rolled back."""
    lost_failure: Annotated[str, Internal] = ""
    """Why it had stopped, once a cluster that failed has left. It lasts until a retry."""
    has_completed: Annotated[bool, Internal] = False
    """Once it has, a cluster that joins and fails rolls no other back."""

    def those(self, *states: RolloutClusterState) -> list[RolloutCluster]:
        return [each for each in self.clusters if each.state in states]

    def restart(self, cluster: RolloutCluster) -> None:
        """`cluster` is to get something new, so a rollback need not go behind what has worked."""
        if cluster.state in (State.DONE, State.ROLLED_BACK):
            cluster.return_to = None
        cluster.reset()

    def begin_revision(self) -> None:
        self.revision += 1
        self.phase, self.message, self.stages = RolloutPhase.PROGRESSING, "", []
        self.approvals, self.undone_because, self.has_completed = [], "", False
        self.begun, self.lost_failure = [], ""
        for each in self.clusters:
            if each.state not in LEAVING:
                self.restart(each)

    def undo(self, because: str) -> None:
        self.undone_because, self.approvals, self.begun = because, [], []
        self.phase, self.message = RolloutPhase.ROLLING_BACK, because
        for each in self.clusters:
            if each.return_to and each.state not in LEAVING:
                each.begin(State.ROLLING_BACK)
