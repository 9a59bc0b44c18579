"""The reconciler of every cluster. An attached one is only mirrored; the others are built too."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from adapters.system.tasks import race, wait_for_event
from entities.base import Document, value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS, BuiltCluster, Cluster
from entities.clouds.providers import CloudProvider
from entities.clusters.cluster import BYOK_CLUSTERS, CLUSTERS, ClusterRecord
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS, HostedCluster
from entities.records.kind import Kind
from services.backend import Backend
from services.built_clusters.builder import C
from services.reconcilers.admission.reports import collect_reports, drop_unused_reports
from services.reconcilers.built_clusters.backups import keep_backed_up
from services.reconcilers.built_clusters.final_backup import take_final_backup
from services.reconcilers.clusters.attached import reconcile_attached
from services.reconcilers.hosted_clusters.reconcile import reconcile_hosted
from services.reconcilers.managed_clusters.reconcile import reconcile_managed
from services.reconcilers.restores.reconcile import reconcile_restore
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job


def cluster_reconciler(backend: Backend) -> Reconciler[ClusterRecord]:
    return Reconciler(
        CLUSTERS,
        partial(_reconcile, backend),
        interruptible=True,
        is_movable=is_movable,
        subkind=_subkind,
        paths_read=("spec.cloudProvider", "spec.hosted"),
    )


def _subkind(cluster: Document) -> Kind[Any]:
    provider = value_at(cluster, "spec.cloudProvider")
    if provider == CloudProvider.BYOK:
        return BYOK_CLUSTERS
    return HOSTED_CLUSTERS if provider == CloudProvider.HOSTED else MANAGED_CLUSTERS


def is_movable(cluster: Document) -> bool:
    """A control plane that runs as processes stays with the replica that started them."""
    hosted = value_at(cluster, "spec.hosted")
    return hosted is None or "hostCluster" in hosted


async def _reconcile(backend: Backend, job: Job[Any]) -> float | None:
    if job.record.marked_for_deletion:
        await job.background.stop()
    elif isinstance(job.record, BuiltCluster) and job.record.is_restoring:
        return await reconcile_restore(backend, job)
    if isinstance(job.record, Cluster):
        return await _with_reports(
            backend, job, partial(reconcile_managed, backend.connector, backend.versions)
        )
    if isinstance(job.record, HostedCluster):
        return await _with_reports(backend, job, partial(reconcile_hosted, backend))
    await reconcile_attached(backend.connector, backend.agent_bundle, job)
    return None


async def _with_reports(
    backend: Backend, job: Job[C], reconcile: Callable[[Job[C]], Awaitable[float | None]]
) -> float | None:
    """With its plugins' reports and its backups."""
    drop_unused_reports(job.record)
    if job.record.marked_for_deletion:
        await take_final_backup(backend.connector, backend.processes, job)
        return await reconcile(job)

    async def reconcile_and_rest() -> None:
        # Sleep here, so that the others carry on. A change interrupts it.
        await wait_for_event(asyncio.Event(), await reconcile(job))

    reports = [collect_reports(backend.admission, job)] if job.record.spec.plugins else []
    await race(reconcile_and_rest(), keep_backed_up(backend.store, job), *reports)
    return 0
