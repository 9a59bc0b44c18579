"""The reconciler of every cluster. An attached one is only mirrored; the others are built too."""

import asyncio
from collections.abc import Awaitable, Callable

from adapters.system.tasks import race, wait_for_event
from entities.base import Document, value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clusters.cluster import ClusterRecord
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from services.backend import Backend
from services.built_clusters.builder import C
from services.reconcilers.admission.reports import collect_reports, drop_reports_of_leavers
from services.reconcilers.clusters.attached import reconcile_attached
from services.reconcilers.hosted_clusters.reconcile import reconcile_hosted
from services.reconcilers.managed_clusters.reconcile import reconcile_managed
from services.reconcilers.runtime.job import Job


def is_movable(cluster: Document) -> bool:
    """A control plane that runs as processes stays with the replica that started them."""
    hosted = value_at(cluster, "spec.hosted")
    return hosted is None or "hostCluster" in hosted


async def reconcile_cluster(backend: Backend, job: Job[ClusterRecord]) -> float | None:
    if job.record.marked_for_deletion:
        await job.background.stop()
    if managed := await job.as_kind(backend.store, MANAGED_CLUSTERS):
        return await _with_reports(backend, managed, reconcile_managed)
    if hosted := await job.as_kind(backend.store, HOSTED_CLUSTERS):
        return await _with_reports(backend, hosted, reconcile_hosted)
    await reconcile_attached(backend, job)
    return None


async def _with_reports(
    backend: Backend, job: Job[C], reconcile: Callable[[Backend, Job[C]], Awaitable[float | None]]
) -> float | None:
    drop_reports_of_leavers(job.record)
    if job.record.marked_for_deletion or not job.record.spec.plugins:
        return await reconcile(backend, job)

    async def reconcile_and_rest() -> None:
        # The pause is spent here, so that reports keep coming in. A change interrupts it.
        await wait_for_event(asyncio.Event(), await reconcile(backend, job))

    await race(reconcile_and_rest(), collect_reports(backend, job))
    return 0
