"""A rollout's progress as the checks that waits, `status` and the timeline go by."""

from entities.fleet_releases.fleet_release import FleetRelease
from entities.fleet_releases.kinds import TRANSIENT
from entities.records.status import CheckMeta
from entities.rollouts.advancing import loose_ends, names_of
from entities.rollouts.progress import RolloutPhase, RolloutProgress, RolloutStageProgress, State
from services.reconcilers.runtime.steps import Outcome, Steps, failed, passed, running, waiting

CHART, _ROLLOUT = "chart", "rollout"


def checks_of(fleet: FleetRelease) -> list[CheckMeta]:
    if fleet.marked_for_deletion:
        return [CheckMeta(name=_ROLLOUT, title="Uninstall from each cluster")]
    stages = fleet.spec.policy.stages
    return [
        CheckMeta(name=CHART, title="Resolve the chart"),
        *(CheckMeta(name=f"stage-{it.name}", title=f"Roll out to {it.name}") for it in stages),
        CheckMeta(name=_ROLLOUT, title="Reach every cluster"),
    ]


def report(steps: Steps, fleet: FleetRelease) -> None:
    progress = fleet.status.rollout
    for stage in () if fleet.marked_for_deletion else progress.stages:
        steps.report(f"stage-{stage.name}", _of_stage(stage))
    steps.report(_ROLLOUT, _of_rollout(progress))


def _of_stage(stage: RolloutStageProgress) -> Outcome:
    """A failure is the whole rollout's, so that it is reported once."""
    count = f"{stage.done} of {stage.total} clusters are done."
    if stage.phase is RolloutPhase.COMPLETED:
        return passed(count)
    if stage.phase in (RolloutPhase.PENDING, RolloutPhase.FAILED, RolloutPhase.ROLLED_BACK):
        return waiting(count)
    return running(f"{count} {stage.message}".strip())


def _of_rollout(progress: RolloutProgress) -> Outcome:
    if progress.phase in (RolloutPhase.FAILED, RolloutPhase.ROLLED_BACK):
        return failed(progress.message, progress.phase.name)
    if progress.phase is RolloutPhase.COMPLETED:
        if unready := [each for each in progress.those(State.DONE) if each.message]:
            # No failure, because each of those releases is listed as a problem itself.
            return running(f"Its release is no longer ready in {names_of(unready)}.")
        return passed(progress.message)
    if progress.phase is RolloutPhase.WAITING and (undecided := loose_ends(progress)):
        return failed(undecided, "UNDECIDED")
    if stuck := [each for each in progress.those(State.REMOVING) if each.message]:
        return failed(f"{stuck[0].cluster_name}: {stuck[0].message}", TRANSIENT)
    return running(progress.message) if progress.those(State.REMOVING) else waiting()
