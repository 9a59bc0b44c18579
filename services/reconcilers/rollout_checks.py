"""A rollout's progress as the checks that waits, `status` and the timeline go by."""

from collections.abc import Iterable

from entities.records.status import CheckMeta
from entities.rollouts.advancing import loose_ends
from entities.rollouts.policy import RolloutStage
from entities.rollouts.progress import RolloutPhase, RolloutProgress, RolloutStageProgress
from services.reconcilers.runtime.steps import Outcome, Steps, failed, passed, running, waiting

ROLLOUT = "rollout"


def rollout_checks(stages: Iterable[RolloutStage | RolloutStageProgress]) -> list[CheckMeta]:
    return [
        *(CheckMeta(name=f"stage-{it.name}", title=f"Roll out to {it.name}") for it in stages),
        CheckMeta(name=ROLLOUT, title="Reach every cluster"),
    ]


def report_stages(steps: Steps, progress: RolloutProgress) -> None:
    for stage in progress.stages:
        steps.report(f"stage-{stage.name}", _of_stage(stage))


def outcome_of_rollout(progress: RolloutProgress) -> Outcome:
    if progress.phase in (RolloutPhase.FAILED, RolloutPhase.ROLLED_BACK):
        return failed(progress.message, progress.phase.name)
    if progress.phase is RolloutPhase.COMPLETED:
        return passed(progress.message)
    if progress.phase is RolloutPhase.WAITING and (undecided := loose_ends(progress)):
        return failed(undecided, "UNDECIDED")
    return waiting()


def _of_stage(stage: RolloutStageProgress) -> Outcome:
    """A failure is the whole rollout's, so that it is reported once."""
    count = f"{stage.done} of {stage.total} clusters are done."
    if stage.phase is RolloutPhase.COMPLETED:
        return passed(count)
    if stage.phase in (RolloutPhase.PENDING, RolloutPhase.FAILED, RolloutPhase.ROLLED_BACK):
        return waiting(count)
    return running(f"{count} {stage.message}".strip())
