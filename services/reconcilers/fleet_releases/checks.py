"""A fleet release's checks: those of any rollout, its chart, and its uninstalls."""

from collections.abc import Set

from entities.fleet_releases.fleet_release import FleetRelease
from entities.fleet_releases.kinds import TRANSIENT
from entities.records.status import CheckMeta
from entities.rollouts.advancing import names_of
from entities.rollouts.progress import RolloutProgress, State
from services.reconcilers.rollout_checks import (
    ROLLOUT,
    outcome_of_rollout,
    report_stages,
    rollout_checks,
)
from services.reconcilers.runtime.steps import Outcome, Steps, failed, running, waiting

CHART = "chart"


def checks_of(fleet: FleetRelease) -> list[CheckMeta]:
    if fleet.marked_for_deletion:
        return [CheckMeta(name=ROLLOUT, title="Uninstall from each cluster")]
    stages = rollout_checks(fleet.spec.policy.stages)
    return [CheckMeta(name=CHART, title="Resolve the chart"), *stages]


def report(steps: Steps, fleet: FleetRelease, given_up: Set[str]) -> None:
    """`given_up` has the ids of the clusters whose uninstall has failed for good."""
    progress = fleet.status.rollout
    removal = _of_removal(progress, given_up)
    if fleet.marked_for_deletion:
        steps.report(ROLLOUT, removal)
        return
    report_stages(steps, progress)
    steps.report(ROLLOUT, _of_rollout(progress) or removal)


def _of_rollout(progress: RolloutProgress) -> Outcome | None:
    outcome = outcome_of_rollout(progress)
    if outcome.has_passed and (unready := [it for it in progress.those(State.DONE) if it.message]):
        # No failure, because each of those releases is listed as a problem itself.
        return running(f"Its release is no longer ready in {names_of(unready)}.")
    return outcome if outcome.has_passed or outcome.has_failed else None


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
