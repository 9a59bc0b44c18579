"""A rollout's progress as the checks that waits, `status` and the timeline go by."""

from collections.abc import Set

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


def report(steps: Steps, fleet: FleetRelease, given_up: Set[str]) -> None:
    """`given_up` has the ids of the clusters whose uninstall has failed for good."""
    progress = fleet.status.rollout
    removal = _of_removal(progress, given_up)
    if fleet.marked_for_deletion:
        steps.report(_ROLLOUT, removal)
        return
    for stage in progress.stages:
        steps.report(f"stage-{stage.name}", _of_stage(stage))
    steps.report(_ROLLOUT, _of_rollout(progress) or removal)


def _of_stage(stage: RolloutStageProgress) -> Outcome:
    """A failure is the whole rollout's, so that it is reported once."""
    count = f"{stage.done} of {stage.total} clusters are done."
    if stage.phase is RolloutPhase.COMPLETED:
        return passed(count)
    if stage.phase in (RolloutPhase.PENDING, RolloutPhase.FAILED, RolloutPhase.ROLLED_BACK):
        return waiting(count)
    return running(f"{count} {stage.message}".strip())


def _of_rollout(progress: RolloutProgress) -> Outcome | None:
    if progress.phase in (RolloutPhase.FAILED, RolloutPhase.ROLLED_BACK):
        return failed(progress.message, progress.phase.name)
    if progress.phase is RolloutPhase.COMPLETED:
        if unready := [each for each in progress.those(State.DONE) if each.message]:
            # No failure, because each of those releases is listed as a problem itself.
            return running(f"Its release is no longer ready in {names_of(unready)}.")
        return passed(progress.message)
    if progress.phase is RolloutPhase.WAITING and (undecided := loose_ends(progress)):
        return failed(undecided, "UNDECIDED")
    return None


def _of_removal(progress: RolloutProgress, given_up: Set[str]) -> Outcome:
    if not (removing := progress.those(State.REMOVING)):
        return waiting()
    final = [each for each in removing if each.cluster_id in given_up]
    if stuck := final or [each for each in removing if each.message]:
        first = stuck[0]
        others = f" The same goes for {names_of(stuck[1:])}." if stuck[1:] else ""
        message = f"Its release in {first.cluster_name} is not uninstalled: {first.message}{others}"
        return failed(message, "UNINSTALL" if final else TRANSIENT)
    return running(f"It is being uninstalled from {names_of(removing)}.")
