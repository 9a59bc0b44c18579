"""Derives a built cluster's phase from the state of its steps."""

from entities.built_clusters.cluster import BuiltCluster, ClusterPhase, Culprit
from services.reconcilers.runtime.steps import Outcome, Steps, waiting

PAUSED = waiting("The cluster is paused.")


def conclude(cluster: BuiltCluster, steps: Steps, outcomes: dict[str, Outcome]) -> None:
    status = cluster.status
    for step, outcome in outcomes.items():
        steps.report(step, outcome)
    for step, outcome in outcomes.items():
        if outcome.is_permanent:
            status.enter(ClusterPhase.FAILED, outcome.message)
            if outcome.culprit:
                status.culprit = Culprit(check=step, machine=outcome.culprit)
            return
    unfinished = [each.message for each in outcomes.values() if not each.has_passed]
    if not unfinished or status.phase is ClusterPhase.PROVISIONED:
        phase = ClusterPhase.PROVISIONED
    elif next(iter(outcomes.values())) is PAUSED and cluster.endpoint is None:
        phase = ClusterPhase.PENDING
    else:
        phase = ClusterPhase.PROVISIONING
    reasons = [PAUSED.message] if cluster.paused else unfinished
    status.enter(phase, next(filter(None, reasons), None))
