"""Keeps each node pool's Machine records in line with its bounds and its cluster's pods.

It only adds and retires records. The machines' own reconciler talks to the cloud.
"""

from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.node_pools.pool import NODE_POOLS, NodePool
from entities.timing import TIMING
from services.backend import Backend
from services.reconcilers.node_pools.removal import remove
from services.reconcilers.node_pools.scaling import scale
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job


def pool_reconciler(backend: Backend) -> Reconciler[NodePool]:
    async def reconcile(job: Job[NodePool]) -> float:
        pool = job.record
        clusters = backend.store.records(MANAGED_CLUSTERS, pool.account_name)
        cluster = await clusters.get({"_id": pool.cluster_id})
        if cluster is None:
            await job.forget()
            return 0
        if pool.marked_for_deletion:
            is_busy = await remove(backend, job, cluster)
        else:
            is_busy = await scale(backend, job, cluster)
            await job.publish()
        return TIMING.busy_poll if is_busy else TIMING.pool_settled_poll

    return Reconciler(NODE_POOLS, reconcile, interruptible=True, follows_clusters=True)
