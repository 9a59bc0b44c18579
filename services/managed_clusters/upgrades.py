"""Pausing and resuming upgrades, and what both the cluster and its machines do for one."""

from collections.abc import Awaitable, Callable
from typing import Any

from adapters.bootstrap.kubeadm_upgrade import configure
from adapters.kubernetes import KubeClient
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.built_clusters.cluster import MANAGED_CLUSTERS, BuiltCluster, Cluster
from entities.built_clusters.upgrade import ClusterUpgradeState
from entities.clusters.cluster import BYOK_CLUSTERS
from entities.errors import Unsupported
from entities.events.event import AuditAction
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.machines.local_volumes import CONSENT
from entities.machines.outdated import to_replace
from entities.node_pools.pool import NODE_POOLS, REPLACEMENT_CHECK, NodePool
from entities.records.kind import NAME, Kind
from entities.records.record import SYSTEM
from entities.versions.table import VersionTable
from services.machines.life_cycle import machines_of
from services.records import records


async def pause_upgrade(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.CHANGE_CLUSTER, name)

    async def pause(_tx: Store, cluster: BuiltCluster) -> bool:
        was_paused, cluster.upgrade_paused = cluster.upgrade_paused, True
        return not was_paused

    return await _steer(store, caller, name, pause, AuditAction.PAUSE, "The upgrade.")


async def resume_upgrade(
    store: Store, caller: Caller, name: str, *, destroy_volumes: bool
) -> Document:
    caller.require(Action.CHANGE_CLUSTER, name)

    async def resume(tx: Store, cluster: BuiltCluster) -> bool:
        before = cluster.model_copy(deep=True)
        cluster.upgrade_paused = False
        if not isinstance(cluster, Cluster):
            return cluster != before
        if destroy_volumes:
            pools, machines = await _pools(tx, cluster), await machines_of(tx, cluster)
            due = to_replace(cluster, pools, machines, now())
            cluster.may_destroy_volumes_on = [each.name for each in due if not each.is_only_aged]
        return await retry_upgrade(tx, cluster) or cluster != before

    message = f"The upgrade. {CONSENT}" if destroy_volumes else "The upgrade."
    return await _steer(store, caller, name, resume, AuditAction.RESUME, message)


async def retry_upgrade(tx: Store, cluster: Cluster) -> bool:
    """Lets the cluster, in this copy of its record, and its pools launch replacements again.

    Returns whether a pool had stopped.
    """
    upgrade = cluster.open_upgrade
    is_paused = cluster.paused or cluster.upgrade_paused
    if upgrade and upgrade.state is not ClusterUpgradeState.RUNNING:
        upgrade.failure = None
        if not is_paused:
            upgrade.state, upgrade.message = ClusterUpgradeState.RUNNING, ""
        upgrade.ask_for_new_backup()
    stopped = [each for each in await _pools(tx, cluster) if _has_stopped(each)]
    for pool in stopped:
        after = pool.model_copy(deep=True).revised(SYSTEM)
        after.scaling.replacement_failure = None
        await tx.records(NODE_POOLS, cluster.account_name).save(pool, after)
    return bool(stopped)


async def end_consent(tx: Store, cluster: Cluster, pool: NodePool) -> None:
    """For the machines of a pool that changes: it was for the change that the caller knew of."""
    machines = await machines_of(tx, cluster, {"poolName": pool.metadata.name})
    own = {each.metadata.name for each in machines}
    if own.intersection(cluster.may_destroy_volumes_on):
        after = cluster.model_copy(deep=True).revised(SYSTEM)
        after.may_destroy_volumes_on = [it for it in after.may_destroy_volumes_on if it not in own]
        await tx.records(MANAGED_CLUSTERS, cluster.account_name).save(cluster, after)


async def configure_kubeadm(kube: KubeClient, versions: VersionTable, release: str) -> None:
    """So that a control-plane machine of this release can join."""
    components = versions.components_of(release)
    if components is None:
        return await configure(kube, release, (), ())
    known = {gate for each in versions.built.values() for gate in each.kubeadm_gates}
    return await configure(kube, release, components.kubeadm_gates, known)


def _has_stopped(pool: NodePool) -> bool:
    check = pool.status.checks.get(REPLACEMENT_CHECK)
    is_failing = pool.scaling.replacement_failure or (check and check.error)
    return bool(is_failing) and not pool.marked_for_deletion


async def _pools(tx: Store, cluster: Cluster) -> list[NodePool]:
    return await tx.records(NODE_POOLS, cluster.account_name).all(cluster.contents())


async def _steer(
    store: Store,
    caller: Caller,
    name: str,
    change: Callable[[Store, BuiltCluster], Awaitable[bool]],
    action: AuditAction,
    message: str,
) -> Document:
    """`change` returns whether it changed anything."""

    async def steer(tx: Store) -> Document:
        kind = await _kind_of(tx, caller, name)
        before = await records.load_for_update(tx, caller, kind, {NAME: name}, None)
        after: BuiltCluster = before.model_copy(deep=True)
        if await change(tx, after):
            after = after.revised(caller.author)
            await tx.records(kind, caller.scope).save(before, after)
            await records.audit(tx, caller, action, kind, after.document(), message=message)
        return after.document()

    return await store.transaction(steer)


async def _kind_of(tx: Store, caller: Caller, name: str) -> Kind[Any]:
    if await tx.records(BYOK_CLUSTERS, caller.scope).documents({NAME: name}, [NAME]):
        raise Unsupported(f"The cluster {name!r} is attached, so it is not upgraded from here.")
    is_hosted = await tx.records(HOSTED_CLUSTERS, caller.scope).documents({NAME: name}, [NAME])
    return HOSTED_CLUSTERS if is_hosted else MANAGED_CLUSTERS
