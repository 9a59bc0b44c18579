"""Taking a pool down: its machines go first, then its record.

Without consent, machines that hold local volumes stay as they are, and the record with them.
"""

from adapters.mongo.store import Store
from entities.built_clusters.cluster import Cluster
from entities.errors import ApiError
from entities.machines.local_volumes import LOCAL_VOLUMES, named, remedy
from entities.machines.machine import Machine
from entities.node_pools.pool import NodePool
from entities.records.status import Progress
from services.backend import Backend
from services.machines.life_cycle import machines_of, retire
from services.machines.local_volumes import live_volumes
from services.reconcilers.node_pools import checks
from services.reconcilers.runtime.job import Job


async def remove(backend: Backend, job: Job[NodePool], cluster: Cluster) -> bool:
    """Returns whether something is in transition."""
    pool = job.record
    progress = Progress(pool, checks.REMOVAL_STEPS)
    if cluster.paused and not cluster.marked_for_deletion:
        progress.running(checks.REMOVAL, checks.PAUSED)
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
        kept = await _keep_holders(backend, progress, cluster, due, summary)
    due = [each for each in due if each.metadata.name not in kept]

    async def retire_all(tx: Store) -> None:
        for machine in due:
            await retire(tx, machine, destroy_volumes=pool.may_destroy_volumes)

    if due:
        await job.write(retire_all)
    if not kept:
        checks.report_unsettled(progress, checks.REMOVAL, summary, machines)
    await job.publish()
    return not kept


async def _keep_holders(
    backend: Backend, progress: Progress, cluster: Cluster, machines: list[Machine], summary: str
) -> set[str]:
    """The names of the machines that must stay. If there are any, the check says why."""
    try:
        volumes = await live_volumes(backend, cluster, machines)
    except ApiError as error:
        message = f"{summary} They are kept until their volumes are known. {error}"
        progress.failed(checks.REMOVAL, message, error.code)
        return {each.metadata.name for each in machines if each.may_hold_volumes}
    if volumes:
        cause = f"{summary} Those that hold local volumes are kept: {named(volumes)}."
        progress.failed(checks.REMOVAL, f"{cause} {remedy('infra_deleteNodePool')}", LOCAL_VOLUMES)
    return {each.machine_name for each in volumes}
