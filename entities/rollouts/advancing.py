"""Which clusters start next, and what the rollout then says of itself."""

from collections.abc import Sequence

from entities.names import some_of
from entities.rollouts.policy import RolloutFailureAction, RolloutPolicy, RolloutStage
from entities.rollouts.progress import (
    AT_WORK,
    NOT_STARTED,
    RolloutCluster,
    RolloutPhase,
    RolloutProgress,
    RolloutStageProgress,
    State,
)

_NAMED = 5
_Verdict = tuple[RolloutPhase, str]
_MOST_URGENT_FIRST = (
    *(RolloutPhase.FAILED, RolloutPhase.AWAITING_APPROVAL, RolloutPhase.PAUSED),
    *(RolloutPhase.PROGRESSING, RolloutPhase.WAITING),
)


def advance(progress: RolloutProgress, policy: RolloutPolicy) -> None:
    stop = progress.undone_because or reason_to_stop(progress, policy)
    may_undo = policy.on_failure is RolloutFailureAction.ROLL_BACK and not progress.has_completed
    if stop and may_undo and not progress.undone_because and can_undo(progress):
        progress.undo(stop)
    passed = {each.name for each in progress.stages if each.phase is RolloutPhase.COMPLETED}
    progress.stages, is_its_turn = [], True
    for stage in policy.stages:
        clusters = [each for each in progress.clusters if each.stage == stage.name]
        # A cluster that joins an earlier stage does not take back the turn of one that has begun.
        may_go = is_its_turn or stage.name in progress.begun
        phase, message = _advance_stage(progress, stage, clusters, may_go and not stop)
        if not clusters and (
            doubt := _doubt_about_empty(progress, stage.name, stage.name in passed)
        ):
            phase, message = RolloutPhase.WAITING if may_go else RolloutPhase.PENDING, doubt
        if stop and (failed := [each for each in clusters if each.state is State.FAILED]):
            phase, message = RolloutPhase.FAILED, failures_of(failed)
        is_its_turn = is_its_turn and phase is RolloutPhase.COMPLETED
        done = sum(each.state is State.DONE for each in clusters)
        progress.stages.append(
            RolloutStageProgress(
                name=stage.name, phase=phase, message=message, total=len(clusters), done=done
            )
        )
    progress.phase, progress.message = _verdict(progress, stop)
    progress.has_completed |= is_its_turn and bool(progress.those(State.DONE))


def can_undo(progress: RolloutProgress) -> bool:
    return any(each.return_to for each in progress.clusters if each.stage)


def names_of(clusters: Sequence[RolloutCluster]) -> str:
    return some_of([each.cluster_name for each in clusters], _NAMED)


def failures_of(failed: Sequence[RolloutCluster]) -> str:
    others = f" It also failed on {names_of(failed[1:])}." if failed[1:] else ""
    return f"It failed on {failed[0].cluster_name}: {failed[0].message}{others}"


def loose_ends(progress: RolloutProgress) -> str:
    """What somebody must decide about clusters that are in no stage."""
    parts = []
    if held := progress.those(State.REMOVAL_HELD):
        parts.append(
            f"It no longer selects {names_of(held)}. Confirm the uninstall there, or correct the "
            "selector."
        )
    if unstaged := progress.those(State.UNSTAGED):
        parts.append(f"No stage selects {names_of(unstaged)}. Correct the stages, or skip them.")
    return " ".join(parts)


def reason_to_stop(progress: RolloutProgress, policy: RolloutPolicy) -> str:
    """Whatever the budget, a stage in which nothing worked is no reason to go on."""
    failed = progress.those(State.FAILED)
    hopeful = {
        it.stage for it in progress.clusters if it.state not in (State.FAILED, State.SKIPPED)
    }
    if len(failed) > policy.max_failures or any(each.stage not in hopeful for each in failed):
        return failures_of(failed)
    return progress.lost_failure


def _doubt_about_empty(progress: RolloutProgress, stage: str, has_passed: bool) -> str:
    """Why a stage without clusters holds up the later ones, if it does."""
    if progress.those(State.UNSTAGED):
        return "It selects no cluster, while some are in no stage."
    if all(each.stage in progress.begun for each in progress.those(*NOT_STARTED)):
        return ""
    if stage in progress.begun:
        lost = f"The stage {stage} lost its clusters before they were done. Retry to go on."
        return "" if has_passed else lost
    if progress.those(State.REMOVAL_HELD):
        return f"The stage {stage} has no cluster. {loose_ends(progress)}"
    return ""


def _advance_stage(
    progress: RolloutProgress, stage: RolloutStage, clusters: list[RolloutCluster], may_go: bool
) -> _Verdict:
    def those(*states: State) -> list[RolloutCluster]:
        return [each for each in clusters if each.state in states]

    if those(State.ROLLING_BACK, State.ROLLED_BACK):
        is_going = those(State.ROLLING_BACK)
        return RolloutPhase.ROLLING_BACK if is_going else RolloutPhase.ROLLED_BACK, ""
    pending, offline = those(State.PENDING), those(State.OFFLINE)
    if not (pending or offline or those(*AT_WORK)):
        return RolloutPhase.COMPLETED, ""
    is_approved = not stage.approval or any(it.stage == stage.name for it in progress.approvals)
    if may_go and (pending or offline) and not is_approved:
        waits = f"Revision {progress.revision} awaits approval for the stage {stage.name}."
        return RolloutPhase.AWAITING_APPROVAL, waits
    room = stage.at_once(len(clusters)) - len(those(State.DEPLOYING))
    for each in pending[: max(0, room)] if may_go and not progress.is_paused else ():
        _start(progress, each)
    if at_work := those(*AT_WORK):
        return RolloutPhase.PROGRESSING, f"The stage {stage.name} is at {names_of(at_work)}."
    if not may_go:
        return RolloutPhase.PENDING, ""
    if progress.is_paused:
        return RolloutPhase.PAUSED, "It is paused."
    waits = f"The stage {stage.name} waits for what is offline: {names_of(offline)}."
    return RolloutPhase.WAITING, f"{waits} Skip them to go on."


def _start(progress: RolloutProgress, cluster: RolloutCluster) -> None:
    if cluster.last_good and cluster.last_good.revision != progress.revision:
        cluster.return_to = cluster.last_good
    if cluster.stage and cluster.stage not in progress.begun:
        progress.begun.append(cluster.stage)
    cluster.begin(State.DEPLOYING)


def _verdict(progress: RolloutProgress, stop: str) -> _Verdict:
    failed = progress.those(State.FAILED)
    if progress.undone_because:
        if progress.those(State.ROLLING_BACK):
            return RolloutPhase.ROLLING_BACK, stop
        if failed:
            return RolloutPhase.FAILED, f"{stop} Not all is rolled back. {failures_of(failed)}"
        return RolloutPhase.ROLLED_BACK, f"{stop} It was rolled back."
    if stop:
        return RolloutPhase.FAILED, stop
    for phase in _MOST_URGENT_FIRST:
        if stage := next((each for each in progress.stages if each.phase is phase), None):
            return phase, stage.message
    if removing := progress.those(State.REMOVING):
        return RolloutPhase.PROGRESSING, f"It is being uninstalled from {names_of(removing)}."
    if failed:
        return RolloutPhase.FAILED, f"All stages have ended. {failures_of(failed)}"
    if undecided := loose_ends(progress):
        return RolloutPhase.WAITING, undecided
    skipped = progress.those(State.SKIPPED)
    done = f"Revision {progress.revision} is on {len(progress.those(State.DONE))} of the clusters"
    return (
        RolloutPhase.COMPLETED,
        f"{done}; skipped: {names_of(skipped)}." if skipped else f"{done}.",
    )
