"""Keeps an attached cluster mirrored."""

from entities.cluster import ClusterRecord
from entities.status import Progress
from services.backend import Backend
from services.cluster_access import NOT_CONNECTED, stored_access
from services.clusters import purge
from services.reconcilers.cluster_mirror import CONNECTION, MIRROR_STEPS, keep_mirrored
from services.reconcilers.job import Job


async def reconcile_attached(backend: Backend, job: Job[ClusterRecord]) -> None:
    cluster = job.record
    if cluster.marked_for_deletion:
        return await purge(backend.store, cluster)
    progress = Progress(cluster, MIRROR_STEPS)
    if (access := stored_access(backend, cluster)) is None:
        progress.waiting(CONNECTION, NOT_CONNECTED)
        return await job.publish()
    return await keep_mirrored(backend, job, progress, access)
