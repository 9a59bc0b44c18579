"""Which clusters a fleet upgrade covers, and what it says once `entities.rollouts` has decided."""

from collections.abc import Mapping

from entities.fleet_upgrades.fleet_upgrade import FleetUpgrade
from entities.fleet_upgrades.targets import Target
from entities.labels import selects
from entities.rollouts.advancing import advance
from entities.rollouts.enrolling import Candidate, enrol
from entities.rollouts.progress import NOT_STARTED, RolloutPhase, State


def enrol_targets(fleet: FleetUpgrade, targets: Mapping[str, Target]) -> None:
    """Clusters join until every stage has ended. An upgrade is then never a surprise."""
    progress, version = fleet.status.rollout, fleet.spec.version
    known = {each.cluster_id for each in progress.clusters}
    candidates = [
        Candidate(
            id=it.id,
            name=it.name,
            labels=it.labels,
            is_online=not it.reason_to_wait(version),
            is_wanted=True,
            has_it=True,
        )
        for it in targets.values()
        if selects(fleet.spec.cluster_selector, it.labels)
        and (it.id in known or not progress.has_completed)
    ]
    enrol(progress, fleet.spec.policy, candidates)
    for cluster in progress.those(*NOT_STARTED):
        target = targets[cluster.cluster_id]
        if target.is_ahead_of(version):
            cluster.become(State.SKIPPED, f"It is ahead, at {target.version}.")
        elif cluster.state is not State.UNSTAGED:
            cluster.message = target.reason_to_wait(version) or target.warning(version)


def advance_upgrade(fleet: FleetUpgrade) -> None:
    progress = fleet.status.rollout
    advance(progress, fleet.spec.policy)
    if progress.phase is not RolloutPhase.COMPLETED:
        return
    if progress.clusters:
        progress.has_completed = True
    else:
        # A mistyped selector must not look like success.
        progress.phase = RolloutPhase.WAITING
        progress.message = "It selects no managed or hosted cluster."
