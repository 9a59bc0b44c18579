"""What people do to a rollout. Each returns the timeline's message, or None for a repeat."""

from collections.abc import Collection

from entities.errors import Conflict, NotFound
from entities.names import some_of
from entities.records.record import CreatedOrUpdatedBy
from entities.rollouts.advancing import can_undo, names_of
from entities.rollouts.progress import (
    AT_WORK,
    LEAVING,
    RolloutApproval,
    RolloutCluster,
    RolloutPhase,
    RolloutProgress,
    State,
)

_NAMED = 10


def pause(progress: RolloutProgress, *, is_paused: bool) -> str | None:
    if progress.is_paused == is_paused:
        return None
    progress.is_paused = is_paused
    return f"At revision {progress.revision}."


def approve(
    progress: RolloutProgress, revision: int, stage: str, author: CreatedOrUpdatedBy
) -> str | None:
    """Only what waits can be approved, so that the approver has seen the stages before it."""
    if revision != progress.revision:
        raise Conflict(
            f"The rollout is at revision {progress.revision}, not {revision}. Review that one."
        )
    waiting = [it.name for it in progress.stages if it.phase is RolloutPhase.AWAITING_APPROVAL]
    if any(each.stage == stage for each in progress.approvals):
        return None
    if stage not in waiting:
        others = f"; {' and '.join(waiting)} does" if waiting else ""
        raise Conflict(f"The stage {stage!r} does not await approval{others}.")
    progress.approvals.append(RolloutApproval(stage=stage, approved_by=author))
    return f"Revision {revision}, for the stage {stage}."


def retry(progress: RolloutProgress, cluster_name: str | None) -> str | None:
    if cluster_name is None:
        again = progress.those(State.FAILED, State.ROLLING_BACK, State.ROLLED_BACK)
        emptied = {it.name for it in progress.stages if not it.total}.intersection(progress.begun)
        was_stopped = (
            bool(progress.undone_because or emptied) or progress.phase is RolloutPhase.FAILED
        )
        progress.undone_because = progress.lost_failure = ""
        progress.begun = [each for each in progress.begun if each not in emptied]
    elif progress.undone_because:
        raise Conflict("The rollout was rolled back. Retry it as a whole, without a cluster.")
    else:
        cluster, was_stopped = _named(progress, cluster_name), False
        again = [cluster] if cluster.state in (State.FAILED, State.SKIPPED) else []
    if not (again or was_stopped):
        return None
    for each in again:
        progress.restart(each)
    progress.phase, progress.message = RolloutPhase.PROGRESSING, ""
    progress.retries += 1
    return f"Revision {progress.revision}{f', on {names_of(again)}' if again else ''}."


def skip(progress: RolloutProgress, cluster_name: str) -> str | None:
    cluster = _named(progress, cluster_name)
    if cluster.state is State.SKIPPED:
        return None
    if cluster.state in (State.DONE, State.ROLLING_BACK, State.ROLLED_BACK, *LEAVING):
        raise Conflict(f"Cluster {cluster_name!r} is {cluster.state}, so there is nothing to skip.")
    has_begun = cluster.state in (*AT_WORK, State.FAILED)
    cluster.become(State.SKIPPED, "It keeps what it had come to." if has_begun else "")
    return f"Revision {progress.revision}, on {cluster_name}."


def roll_back(progress: RolloutProgress, author: CreatedOrUpdatedBy) -> str | None:
    """Again, it tries the clusters whose rollback failed."""
    if progress.undone_because and not any(it.return_to for it in progress.those(State.FAILED)):
        return None
    if not can_undo(progress):
        raise Conflict(
            f"Revision {progress.revision} has changed no cluster that had an earlier one. Pause "
            "it, or change the spec."
        )
    stopped = f"{author.user_name} stopped revision {progress.revision}."
    progress.undo(progress.undone_because or stopped)
    return f"Revision {progress.revision}, on {names_of(progress.those(State.ROLLING_BACK))}."


def confirm_removal(progress: RolloutProgress, cluster_names: Collection[str]) -> str | None:
    clusters = [_named(progress, name) for name in cluster_names]
    if staying := [each for each in clusters if each.state not in LEAVING]:
        raise Conflict(f"It still selects {names_of(staying)}, so nothing was uninstalled.")
    held = [each for each in clusters if each.state is State.REMOVAL_HELD]
    for each in held:
        each.become(State.REMOVING)
    return f"The uninstall from {names_of(held)}." if held else None


def _named(progress: RolloutProgress, name: str) -> RolloutCluster:
    for each in progress.clusters:
        if each.cluster_name == name:
            return each
    known = some_of([each.cluster_name for each in progress.clusters], _NAMED) or "none"
    raise NotFound(f"The rollout has no cluster {name!r}. It has: {known}.")
