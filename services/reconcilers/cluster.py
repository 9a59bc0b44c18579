"""The reconciler of every cluster. An attached one is only mirrored; the others are built too."""

from entities.cluster import ClusterRecord
from entities.hosted_cluster import HOSTED_CLUSTERS
from entities.managed_cluster import MANAGED_CLUSTERS
from services.backend import Backend
from services.reconcilers.attached_cluster import reconcile_attached
from services.reconcilers.hosted import reconcile_hosted
from services.reconcilers.job import Job
from services.reconcilers.managed_cluster import reconcile_managed


async def reconcile_cluster(backend: Backend, job: Job[ClusterRecord]) -> float | None:
    if managed := await job.as_kind(backend.store, MANAGED_CLUSTERS):
        return await reconcile_managed(backend, managed)
    if hosted := await job.as_kind(backend.store, HOSTED_CLUSTERS):
        return await reconcile_hosted(backend, hosted)
    await reconcile_attached(backend, job)
    return None
