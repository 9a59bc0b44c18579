"""What a built cluster's reconciler does while the cluster is being restored."""

import asyncio
from functools import partial
from typing import Any

from adapters.system.tasks import race
from entities.built_clusters.cluster import BuiltCluster, Cluster
from entities.hosted_clusters.cluster import HostedCluster
from entities.restores.restore import ClusterRestore
from services.backend import Backend
from services.reconcilers.built_clusters.access import stay_connected
from services.reconcilers.built_clusters.expiry import expire_when_due
from services.reconcilers.hosted_clusters.pods.reconcile import PodRunner
from services.reconcilers.hosted_clusters.processes import ProcessRunner
from services.reconcilers.restores.machines import MachinePlane
from services.reconcilers.restores.plane import Plane, Snapshot
from services.reconcilers.restores.pods import PodPlane
from services.reconcilers.restores.processes import ProcessPlane
from services.reconcilers.restores.run import Restoring
from services.reconcilers.restores.snapshot import opened_snapshot, verify_snapshot
from services.reconcilers.runtime.job import Job


async def reconcile_restore(backend: Backend, job: Job[Any]) -> float:
    await race(_restore(backend, job), expire_when_due(backend.connector, job))
    return 0


async def _restore(backend: Backend, job: Job[Any]) -> None:
    cluster: BuiltCluster = job.record
    restore = cluster.restore
    assert restore
    storage, account = backend.backup_storage, cluster.account_name
    snapshot = partial(opened_snapshot, storage, account, restore)
    plane = _plane(backend, job, restore, snapshot)
    verify = partial(verify_snapshot, storage, backend.local_etcd, account, restore, plane)
    restoring = Restoring(backend.connector, job, restore, plane, verify)
    is_untouched = asyncio.Event()
    if cluster.endpoint and not restore.has_begun:
        is_untouched.set()
    await race(
        restoring.prepare(),
        stay_connected(backend.connector, job, restoring.steps, is_untouched, lambda: False),
    )
    if restore.is_open:
        await restoring.replace_control_plane()


def _plane(backend: Backend, job: Job[Any], restore: ClusterRestore, snapshot: Snapshot) -> Plane:
    connector = backend.connector
    if isinstance(job.record, Cluster):
        return MachinePlane(connector, job, restore, snapshot)
    cluster: HostedCluster = job.record
    if not cluster.runs_as_processes:
        return PodPlane(connector, PodRunner(connector, backend.versions, job), job, snapshot)
    host, runner = backend.processes, ProcessRunner(backend.store, backend.processes, job)
    return ProcessPlane(backend.keys, host, backend.local_etcd, runner, cluster, snapshot)
