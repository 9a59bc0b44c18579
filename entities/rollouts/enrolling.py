"""Which clusters a rollout covers, as they come, go and are relabelled."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from entities.rollouts.advancing import reason_to_stop
from entities.rollouts.policy import RolloutPolicy
from entities.rollouts.progress import (
    LEAVING,
    NOT_STARTED,
    RestorePoint,
    RolloutCluster,
    RolloutProgress,
    State,
)


@dataclass(frozen=True)
class Candidate:
    """A cluster that is meant to get the change, or that has an earlier one."""

    id: str
    name: str
    labels: Mapping[str, str] | None
    is_online: bool
    is_wanted: bool
    variant: str = ""
    has_it: bool = False
    is_losing_it: bool = False
    in_place: int | None = None
    """What the cluster calls that which it has now, if that is complete."""
    attempt: str = ""
    """The last that was carried out there."""
    fault: str = ""
    """What is wrong with that which it has, if anything."""


def enrol(
    progress: RolloutProgress, policy: RolloutPolicy, candidates: Iterable[Candidate]
) -> None:
    known = {each.cluster_id: each for each in progress.clusters}
    staying, leaving = [], []
    stop, failed = reason_to_stop(progress, policy), progress.those(State.FAILED)
    failed_in = {each.cluster_id: each.stage for each in failed}
    for it in candidates:
        cluster = known.get(it.id) or RolloutCluster(cluster_name=it.name, cluster_id=it.id)
        if it.is_losing_it:
            cluster.become(State.REMOVING)
        if it.is_wanted and not it.is_losing_it:
            _place(progress, policy, cluster, it)
            staying.append(cluster)
        elif it.has_it:
            cluster.stage = None
            leaving.append(cluster)
    _remove(progress, leaving, is_any_left=bool(staying))
    order: dict[str | None, int] = {stage.name: at for at, stage in enumerate(policy.stages)}
    progress.clusters = sorted(
        staying + leaving, key=lambda each: (order.get(each.stage, len(order)), each.cluster_name)
    )
    # Detaching or relabelling the cluster that failed must not send the revision to the others.
    has_left = not failed_in.items() <= {(it.cluster_id, it.stage) for it in staying}
    if has_left and not progress.has_completed and progress.those(*NOT_STARTED):
        progress.lost_failure = stop


def _place(
    progress: RolloutProgress, policy: RolloutPolicy, cluster: RolloutCluster, it: Candidate
) -> None:
    stage = policy.stage_of(it.labels)
    name = stage.name if stage else None
    # Its new stage has not let it start.
    has_moved = cluster.stage != name and cluster.state is State.DEPLOYING
    cluster.stage = name
    is_lost = not it.has_it and cluster.state in (State.SOAKING, State.DONE, *LEAVING)
    if is_lost:
        cluster.last_good = cluster.return_to = None
    if it.in_place and not it.has_it:
        cluster.last_good = RestorePoint(revision=0, in_cluster=it.in_place)
    elif it.in_place and cluster.last_good and cluster.last_good.attempt == it.attempt:
        # It can move on outside any rollout, and a rollback must not undo that.
        cluster.last_good.in_cluster = it.in_place
    is_outdated = cluster.variant != it.variant and cluster.state is not State.SKIPPED
    if (
        is_lost
        or cluster.state in LEAVING
        or ((is_outdated or has_moved) and not progress.undone_because)
    ):
        cluster.reset()
        cluster.variant = it.variant
    if cluster.state is State.DONE:
        cluster.message = it.fault
    if cluster.state not in NOT_STARTED:
        return
    if stage is None:
        cluster.become(State.UNSTAGED, "No stage selects it.")
    else:
        cluster.become(State.PENDING if it.is_online else State.OFFLINE)


def _remove(progress: RolloutProgress, leaving: list[RolloutCluster], *, is_any_left: bool) -> None:
    """One cluster that leaves was relabelled or left out. Several, or the last, may be a typo."""
    is_doubtful = len(leaving) > 1 or not is_any_left or progress.is_paused
    for each in leaving:
        if each.state not in LEAVING:
            each.become(State.REMOVAL_HELD if is_doubtful else State.REMOVING)
