"""Replaces the machines that differ from their pool, or from the control plane's version."""

from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.base import now
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.upgrade import JOIN_FAILED, RESUME
from entities.errors import ApiError
from entities.machines.local_volumes import LOCAL_VOLUMES, LocalVolume, named, remedy
from entities.machines.machine import Machine, MachineRole
from entities.machines.outdated import (
    Outdated,
    ReplacementReason,
    joining_version,
    outdated_workers,
)
from entities.node_pools.pool import NodePool
from entities.node_pools.replacement import Replacement, in_progress, plan_replacement
from entities.node_pools.scaling_state import surge
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import add_machine, machines_of, retire, retire_replaced
from services.machines.local_volumes import volumes_without_consent
from services.reconcilers.node_pools import checks
from services.reconcilers.node_pools.decisions import store_decision
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed, running, waiting


async def replace_outdated(
    connector: ClusterConnector, job: Job[NodePool], cluster: Cluster
) -> Outcome:
    pool = job.record
    machines = await machines_of(connector.store, cluster)
    own = [each for each in machines if each.pool_name == pool.metadata.name]
    version = joining_version(cluster, MachineRole.WORKER, machines)
    # Until the cluster's version is changed here, a difference is somebody's own upgrade in place.
    outdated = outdated_workers(cluster, pool, own, version if cluster.first_version else None)
    if not (outdated or in_progress(own)):
        pool.scaling.replacement_failure = None
        return passed()
    old = [each.machine for each in outdated]
    staying = [each for each in (*old, *surge(own)) if not each.marked_for_deletion]
    try:
        volumes = await volumes_without_consent(connector, cluster, staying)
    except ApiError as error:
        return failed(f"No machine is replaced until its volumes are known. {error}", error.code)
    holders, delay = {each.machine_name for each in volumes}, _delay(cluster, pool, outdated)
    plan = plan_replacement(pool, own, old, holders, now(), may_start=delay is None)
    pool.scaling, pool.last_failure = plan.pool.scaling, plan.pool.last_failure
    if not plan.is_empty:
        await job.write(lambda tx: _carry_out(tx, cluster, machines, plan))
        return running(_summary(old))
    return _outcome(pool, own, old, volumes, delay)


def _delay(cluster: Cluster, pool: NodePool, outdated: Sequence[Outdated]) -> str | None:
    if cluster.upgrade_paused:
        return f"The upgrade is paused. Go on with {RESUME}."
    upgrade = cluster.open_upgrade
    if upgrade is None or upgrade.pool_name == pool.metadata.name:
        return None
    lags = any(ReplacementReason.VERSION in each.reasons for each in outdated)
    if lags or not upgrade.has_control_plane:
        return "They wait for their turn in the cluster's upgrade."
    return None


def _summary(old: Sequence[Machine]) -> str:
    return f"Machines to be replaced: {len(old)}."


def _outcome(
    pool: NodePool,
    own: Sequence[Machine],
    old: Sequence[Machine],
    volumes: Sequence[LocalVolume],
    delay: str | None,
) -> Outcome:
    summary = _summary(old)
    if cause := pool.scaling.replacement_failure:
        advice = f"Remove the cause or take the change back, or try again with {RESUME}."
        return failed(f"{summary} {cause} The old machines keep serving. {advice}", JOIN_FAILED)
    moving = [each for each in surge(own) if not each.status.is_ready]
    moving += [
        each for each in own if each.marked_for_deletion and (each.is_replaced or each in old)
    ]
    if moving:
        return checks.unsettled_outcome(summary, moving)
    holders = {each.machine_name for each in volumes}
    is_stuck = in_progress(own) >= pool.spec.max_surge
    if volumes and (is_stuck or all(each.metadata.name in holders for each in old)):
        cause = f"Those that hold local volumes are kept: {named(volumes)}."
        return failed(f"{summary} {cause} {remedy(RESUME)}", LOCAL_VOLUMES)
    return waiting(f"{summary} {delay}") if delay else running(summary)


async def _carry_out(
    tx: Store, cluster: Cluster, machines: Sequence[Machine], plan: Replacement
) -> None:
    pool = plan.pool
    await store_decision(tx, cluster, machines, pool)
    for machine in plan.abandoned:
        await retire(tx, machine)
    for machine in plan.replaced:
        await retire_replaced(tx, cluster, machine)
    for old, size in plan.launch:
        spec = pool.machine_spec(size)
        await add_machine(tx, cluster, spec, pool_name=pool.metadata.name, replaces=old)
