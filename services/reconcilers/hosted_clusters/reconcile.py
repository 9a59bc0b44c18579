"""Brings a hosted control plane up, keeps it up, and takes it down."""

from adapters.kubernetes import KubeError
from adapters.system.tasks import race
from entities.built_clusters.cluster import ClusterPhase
from entities.errors import ApiError
from entities.hosted_clusters.cluster import HostedCluster
from entities.records.status import CheckMeta
from entities.timing import TIMING
from services.backend import Backend
from services.clusters.membership import purge
from services.reconcilers.built_clusters.access import stay_connected
from services.reconcilers.built_clusters.expiry import expire_if_due, expire_when_due
from services.reconcilers.hosted_clusters.bring_up import BringUp, failure
from services.reconcilers.hosted_clusters.pods.reconcile import PodRunner
from services.reconcilers.hosted_clusters.processes import ProcessRunner
from services.reconcilers.hosted_clusters.runner import Runner
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps

_REMOVAL = CheckMeta(name="removeControlPlane", title="Remove the control plane and its data")


async def reconcile_hosted(backend: Backend, job: Job[HostedCluster]) -> float | None:
    runner = _runner(backend, job)
    if job.record.marked_for_deletion:
        return await _take_down(backend, job, runner)
    if await expire_if_due(backend.connector, job):
        return 0
    bring_up = BringUp(backend.connector, job, runner)
    await race(
        bring_up.run(),
        stay_connected(
            backend.connector, job, bring_up.steps, bring_up.is_founded, bring_up.is_booting
        ),
        expire_when_due(backend.connector, job),
    )
    return 0


def _runner(backend: Backend, job: Job[HostedCluster]) -> Runner:
    if job.record.runs_as_processes:
        return ProcessRunner(backend.store, backend.processes, job)
    return PodRunner(backend.connector, backend.versions, job)


async def _take_down(backend: Backend, job: Job[HostedCluster], runner: Runner) -> float | None:
    cluster = job.record
    if cluster.runs_as_processes or not cluster.forgotten:
        try:
            async with runner:
                outcome = await runner.remove()
        except (ApiError, KubeError) as error:
            outcome = failure(error)
        if not (outcome.has_passed or cluster.forgotten):
            Steps(cluster, [_REMOVAL]).report(_REMOVAL.name, outcome)
            cluster.status.enter(ClusterPhase.DELETING, outcome.message)
            await job.publish()
            return TIMING.busy_poll
    await purge(backend.store, cluster)
    return None
