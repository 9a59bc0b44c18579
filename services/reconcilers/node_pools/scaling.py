"""Decides which machines a pool launches and retires, and does so if its inputs still hold."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from adapters.mongo.store import Store
from entities.base import now
from entities.built_clusters.cluster import Cluster
from entities.clouds.site import site_at
from entities.clusters.cluster import is_online
from entities.errors import ApiError
from entities.machines.local_volumes import LocalVolume, named
from entities.machines.machine import Machine
from entities.node_pools.autoscaling import Decision, decide
from entities.node_pools.demand import plan_demand
from entities.node_pools.pool import NODE_POOLS, REPLACEMENT_CHECK, NodePool
from entities.node_pools.replacement import hold_shrinking, in_progress
from entities.node_pools.scaling_state import is_arriving, staying, without_surge
from services.clouds.sites import sites_of
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import add_machine, machines_of, respec_machine, retire
from services.machines.local_volumes import live_volumes
from services.reconcilers.node_pools import checks
from services.reconcilers.node_pools.decisions import store_decision
from services.reconcilers.node_pools.replacing import replace_outdated
from services.reconcilers.node_pools.survey import survey_if_needed
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, passed, running


async def scale(connector: ClusterConnector, job: Job[NodePool], cluster: Cluster) -> bool:
    """Returns whether something is in transition."""
    pool, store = job.record, connector.store
    steps = Steps(pool, checks.STEPS)
    if obstacle := _obstacle(cluster):
        pool.scaling.idle_since = {}
        steps.report(checks.CLUSTER, running(obstacle))
        return not cluster.paused and not (cluster.founded_at and cluster.last_online_at)
    steps.report(checks.CLUSTER, passed())
    await _pass_on_labels(job, await _own_machines(store, cluster, pool))
    await _show_network(store, cluster, pool)

    # Read machines before pods, so that one that joins in between still counts as starting.
    machines = await machines_of(store, cluster)
    hold_shrinking(pool, [it for it in machines if it.pool_name == pool.metadata.name], now())
    decision = await _decide(connector, steps, cluster, pool, without_surge(machines))
    pool.scaling, pool.last_failure = decision.pool.scaling, decision.pool.last_failure
    if decision.launch or decision.retire:
        await job.write(lambda tx: _carry_out(tx, cluster, machines, decision))
    steps.report(REPLACEMENT_CHECK, await replace_outdated(connector, job, cluster))

    own = await _own_machines(store, cluster, pool)
    steps.report(checks.MACHINES, checks.machines_outcome(pool, without_surge(own), now()))
    return bool(in_progress(own)) or any(
        is_arriving(each) or each.sync_status.record_version != each.record_version for each in own
    )


def _obstacle(cluster: Cluster) -> str | None:
    if cluster.marked_for_deletion:
        return "The cluster is being deleted."
    if cluster.paused:
        return checks.PAUSED
    if cluster.founded_at is None:
        return "Waiting for the cluster to come up."
    if not is_online(cluster.last_online_at):
        return "Waiting for the cluster to answer. Until it does, nothing is launched or removed."
    return None


async def _own_machines(store: Store, cluster: Cluster, pool: NodePool) -> list[Machine]:
    return await machines_of(store, cluster, {"poolName": pool.metadata.name})


async def _pass_on_labels(job: Job[NodePool], machines: Sequence[Machine]) -> None:
    wanted = job.record.spec.node_labels, job.record.spec.node_taints
    outdated = [
        each
        for each in staying(machines)
        if (each.spec.node_labels, each.spec.node_taints) != wanted
    ]

    async def respec(tx: Store) -> None:
        for machine in outdated:
            await respec_machine(tx, machine, *wanted)

    if outdated:
        await job.write(respec)


async def _show_network(store: Store, cluster: Cluster, pool: NodePool) -> None:
    site = site_at(await sites_of(store, cluster), pool.place)
    pool.spec.block.show_network(site.network if site else None)


async def _decide(
    connector: ClusterConnector,
    steps: Steps,
    cluster: Cluster,
    pool: NodePool,
    machines: list[Machine],
) -> Decision:
    own = [each for each in machines if each.pool_name == pool.metadata.name]
    pools = await connector.store.records(NODE_POOLS, pool.account_name).all(cluster.contents())
    moment, failure = now(), None
    try:
        survey = await survey_if_needed(connector, cluster, pool, own, moment)
    except ApiError as error:
        pool.scaling.idle_since, pool.scaling.surveyed_at = {}, None
        survey, failure = None, error
    seen = None
    if survey:
        seen = survey, await asyncio.to_thread(plan_demand, pools, machines, survey, moment)
    decide_with = partial(decide, pool, own, moment, seen)
    decision = decide_with()
    # The volumes are read only when a machine would go.
    if any(each.may_hold_volumes for each in decision.retire):
        try:
            decision = _sparing(decide_with, await live_volumes(connector, cluster, staying(own)))
        except ApiError as error:
            decision = decide_with({each.metadata.name for each in own if each.may_hold_volumes})
            decision.pool.scaling.spared_volumes, failure = "", error
    elif seen or len(staying(own)) <= pool.spec.min_count:
        decision.pool.scaling.spared_volumes = ""
    steps.report(checks.AUTOSCALING, checks.autoscaling_outcome(decision.pool, failure))
    return decision


def _sparing(decide_with: Callable[[set[str]], Decision], volumes: list[LocalVolume]) -> Decision:
    decision = decide_with({each.machine_name for each in volumes})
    scaling = decision.pool.scaling
    spared = [v for v in volumes if scaling.kept_over_max or v.machine_name in scaling.idle_since]
    scaling.spared_volumes = named(spared)
    return decision


async def _carry_out(
    tx: Store, cluster: Cluster, machines: Sequence[Machine], decision: Decision
) -> None:
    pool = decision.pool
    await store_decision(tx, cluster, machines, pool)
    for machine in decision.retire:
        await retire(tx, machine)
    for size in decision.launch:
        await add_machine(tx, cluster, pool.machine_spec(size), pool_name=pool.metadata.name)
