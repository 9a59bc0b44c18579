"""Brings a hosted control plane up, keeps it up, and takes it down."""

from adapters.kubernetes import KubeError
from adapters.system.tasks import race
from entities.built_clusters.cluster import ClusterPhase
from entities.errors import ApiError
from entities.hosted_clusters.cluster import HostedCluster
from entities.records.status import CheckMeta, Progress
from entities.timing import TIMING
from services.backend import Backend
from services.clusters.attaching import purge
from services.reconcilers.built_clusters.access import stay_connected
from services.reconcilers.built_clusters.expiry import expire_if_due, expire_when_due
from services.reconcilers.hosted_clusters.bring_up import BringUp, failure
from services.reconcilers.hosted_clusters.pods.reconcile import PodRuntime
from services.reconcilers.hosted_clusters.processes import ProcessRuntime
from services.reconcilers.hosted_clusters.runtime import Runtime
from services.reconcilers.runtime.job import Job

_REMOVAL = CheckMeta(name="removeControlPlane", title="Remove the control plane and its data")


async def reconcile_hosted(backend: Backend, job: Job[HostedCluster]) -> float | None:
    runtime = _runtime(backend, job)
    if job.record.marked_for_deletion:
        return await _take_down(backend, job, runtime)
    if await expire_if_due(backend, job):
        return 0
    bring_up = BringUp(backend, job, runtime)
    await race(
        bring_up.run(),
        stay_connected(backend, job, bring_up.progress, bring_up.is_founded, bring_up.is_booting),
        expire_when_due(backend, job),
    )
    return 0


def _runtime(backend: Backend, job: Job[HostedCluster]) -> Runtime:
    return (ProcessRuntime if job.record.runs_as_processes else PodRuntime)(backend, job)


async def _take_down(backend: Backend, job: Job[HostedCluster], runtime: Runtime) -> float | None:
    cluster = job.record
    if cluster.runs_as_processes or not cluster.forgotten:
        try:
            async with runtime:
                outcome = await runtime.remove()
        except (ApiError, KubeError) as error:
            outcome = failure(error)
        if not (outcome.has_passed or cluster.forgotten):
            outcome.report(Progress(cluster, [_REMOVAL]), _REMOVAL.name)
            cluster.status.enter(ClusterPhase.DELETING, outcome.message)
            await job.publish()
            return TIMING.busy_poll
    await purge(backend.store, cluster)
    return None
