"""Keeps each node pool's Machine records in line with its bounds and its cluster's pods.

It only adds and retires records. The machines' own reconciler talks to the cloud.
"""

from adapters.mongo.store import Store
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster
from entities.clusters.cluster import CLUSTERS
from entities.errors import ApiError
from entities.machines.local_volumes import LOCAL_VOLUMES, named, remedy
from entities.machines.machine import Machine
from entities.node_pools.pool import NODE_POOLS, NodePool
from entities.timing import TIMING
from services.backend import Backend
from services.machines.life_cycle import machines_of, retire
from services.machines.local_volumes import live_volumes
from services.reconcilers.node_pools import checks
from services.reconcilers.node_pools.scaling import scale
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, failed, running


def pool_reconciler(backend: Backend) -> Reconciler[NodePool]:
    async def reconcile(job: Job[NodePool]) -> float:
        pool = job.record
        clusters = backend.store.records(MANAGED_CLUSTERS, pool.account_name)
        cluster = await clusters.get({"_id": pool.cluster_id})
        if cluster is None:
            await job.forget()
            return 0
        if pool.marked_for_deletion:
            is_busy = await _remove(backend, job, cluster)
        else:
            is_busy = await scale(backend.connector, job, cluster)
            await job.publish()
        return TIMING.busy_poll if is_busy else TIMING.pool_settled_poll

    return Reconciler(NODE_POOLS, reconcile, interruptible=True, follows={CLUSTERS: "clusterName"})


async def _remove(backend: Backend, job: Job[NodePool], cluster: Cluster) -> bool:
    """Its machines go first, then its record. Returns whether something is in transition.

    Without consent, machines that hold local volumes stay as they are, and the record with them.
    """
    pool = job.record
    steps = Steps(pool, checks.REMOVAL_STEPS)
    if cluster.paused and not cluster.marked_for_deletion:
        steps.report(checks.REMOVAL, running(checks.PAUSED))
        await job.publish()
        return False
    machines = await machines_of(backend.store, cluster, {"poolName": pool.metadata.name})
    if not machines:
        await job.forget()
        return True
    summary = f"Machines left: {len(machines)}."
    due = [each for each in machines if not each.marked_for_deletion]
    kept: set[str] = set()
    if pool.may_destroy_volumes:
        due = [each for each in machines if not each.may_destroy_volumes]
    elif not cluster.marked_for_deletion:
        kept = await _keep_holders(backend, steps, cluster, due, summary)
    due = [each for each in due if each.metadata.name not in kept]

    async def retire_all(tx: Store) -> None:
        for machine in due:
            await retire(tx, machine, destroy_volumes=pool.may_destroy_volumes)

    if due:
        await job.write(retire_all)
    if not kept:
        steps.report(checks.REMOVAL, checks.unsettled_outcome(summary, machines))
    await job.publish()
    return not kept


async def _keep_holders(
    backend: Backend, steps: Steps, cluster: Cluster, machines: list[Machine], summary: str
) -> set[str]:
    """Returns the machines that must stay for their local volumes, and reports them in a check."""
    try:
        volumes = await live_volumes(backend.connector, cluster, machines)
    except ApiError as error:
        message = f"{summary} They are kept until their volumes are known. {error}"
        steps.report(checks.REMOVAL, failed(message, error.code))
        return {each.metadata.name for each in machines if each.may_hold_volumes}
    if volumes:
        cause = f"{summary} Those that hold local volumes are kept: {named(volumes)}."
        steps.report(
            checks.REMOVAL, failed(f"{cause} {remedy('infra_deleteNodePool')}", LOCAL_VOLUMES)
        )
    return {each.machine_name for each in volumes}
