"""One run of a fleet upgrade: look at the started clusters, decide, and store that.

The next run carries out what was stored. The upgrades themselves are run by the clusters' own
reconcilers.
"""

from dataclasses import replace
from functools import partial

from adapters.mongo.store import Store
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.built_clusters.inputs import ClusterIn, ClusterSpecIn
from entities.built_clusters.upgrade import ClusterUpgradeState
from entities.errors import ApiError, Unavailable
from entities.fleet_upgrades.enrolling import advance_upgrade, enrol_targets
from entities.fleet_upgrades.fleet_upgrade import FLEET_UPGRADES, FleetUpgrade
from entities.fleet_upgrades.targets import PATHS, Target
from entities.records.record import MetadataIn
from entities.rollouts.observing import Health, Sighting, observe
from entities.rollouts.progress import AT_WORK, RolloutCluster, RolloutPhase, State
from entities.timing import TIMING
from services.backend import Backend
from services.built_clusters.changes import retry_cluster, update_cluster
from services.reconcilers.rollout_checks import (
    ROLLOUT,
    outcome_of_rollout,
    report_stages,
    rollout_checks,
)
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, running


def fleet_upgrade_reconciler(backend: Backend) -> Reconciler[FleetUpgrade]:
    return Reconciler(FLEET_UPGRADES, partial(_reconcile, backend), interruptible=True)


async def _reconcile(backend: Backend, job: Job[FleetUpgrade]) -> float | None:
    fleet, progress = job.record, job.record.status.rollout
    if not (progress.phase is RolloutPhase.COMPLETED and progress.has_completed):
        await _move_on(backend, job)
    # One that has ended keeps the stages that it ran in, whatever the spec says since.
    steps = Steps(fleet, rollout_checks(progress.stages))
    report_stages(steps, progress)
    outcome = outcome_of_rollout(progress)
    steps.report(ROLLOUT, outcome if progress.clusters else running(progress.message))
    await job.publish()
    if progress.phase is RolloutPhase.COMPLETED:
        return None
    if progress.those(*AT_WORK):
        return TIMING.pending_poll
    return 3 * TIMING.pending_poll if progress.phase is RolloutPhase.WAITING else TIMING.resync


async def _move_on(backend: Backend, job: Job[FleetUpgrade]) -> None:
    fleet, progress = job.record, job.record.status.rollout
    clusters = backend.store.records(BUILT_CLUSTERS, fleet.account_name)
    found = await clusters.documents({"markedForDeletion": False}, PATHS)
    targets = {each["_id"]: Target.of(each) for each in found}
    enrol_targets(fleet, targets)
    for cluster in progress.those(*AT_WORK):
        target = targets[cluster.cluster_id]
        if fleet.carried_out.get(target.id) == cluster.attempt:
            seen = target.sighting(fleet.spec.version)
        elif target.reason_to_wait(fleet.spec.version):
            cluster.reset()
            cluster.become(State.OFFLINE, target.reason_to_wait(fleet.spec.version))
            continue
        else:
            seen = await _carry_out(backend, job, cluster, target)
        observe(progress, fleet.spec.policy, cluster, seen)
        # The time of the last look would make every run a write.
        cluster.checked_at = None
    advance_upgrade(fleet)
    fleet.carried_out = {key: it for key, it in fleet.carried_out.items() if key in targets}


async def _carry_out(
    backend: Backend, job: Job[FleetUpgrade], cluster: RolloutCluster, seen: Target
) -> Sighting:
    """The attempt is noted together with the cluster's change, so none is carried out twice."""
    fleet = job.record

    async def write(tx: Store) -> bool:
        clusters = tx.records(BUILT_CLUSTERS, fleet.account_name)
        found = await clusters.get({"_id": seen.id, "markedForDeletion": False})
        # With other labels, it may be in another stage or none.
        if found is None or (found.metadata.labels or {}) != (seen.labels or {}):
            return False
        is_operator = fleet.is_operators and found.runs_as_processes
        caller = Caller(fleet.requested_by, fleet.account_name, Role.MEMBER, is_operator)
        if not seen.has(fleet.spec.version):
            spec = ClusterSpecIn(
                cloud_provider=found.spec.cloud_provider, version=fleet.spec.version
            )
            metadata = MetadataIn(name=seen.name)
            wanted = ClusterIn(display_name=found.display_name, metadata=metadata, spec=spec)
            await update_cluster(replace(backend, store=tx), caller, wanted, None)
        elif found.upgrade and found.upgrade.state is ClusterUpgradeState.FAILED:
            await retry_cluster(tx, caller, seen.name)
        noted = {f"carriedOut.{seen.id}": cluster.attempt}
        return await tx.records(FLEET_UPGRADES, fleet.account_name).set({"_id": fleet.id}, noted)

    try:
        if await job.act(write):
            fleet.carried_out[seen.id] = cluster.attempt
    except Unavailable as error:
        return Sighting(Health.UNHEALTHY, str(error))
    except ApiError as error:
        return Sighting(Health.BROKEN, str(error))
    return Sighting(Health.BUSY)
