"""Adding and removing single workers of a pool."""

from datetime import timedelta

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.built_clusters.cluster import Cluster
from entities.errors import BadInput, Conflict
from entities.events.event import AuditAction
from entities.machines.local_volumes import CONSENT
from entities.machines.machine import MACHINES
from entities.mirror.kinds import NODES
from entities.node_pools.pool import NODE_POOLS, NodePool
from entities.node_pools.scaling_state import HOLD_SECONDS, available_sizes, is_serving, staying
from entities.records.kind import NAME
from services.clusters.credentials import ClusterConnector
from services.clusters.membership import hold_cluster
from services.machines.life_cycle import add_machine, machines_of, retire
from services.machines.local_volumes import require_no_volumes
from services.node_pools.changes import managed_cluster, pool_key
from services.records import records


async def add_node(store: Store, caller: Caller, cluster_name: str, pool_name: str) -> Document:
    caller.require(Action.CHANGE_NODES, cluster_name)

    async def add(tx: Store) -> Document:
        cluster = await managed_cluster(tx, caller, cluster_name)
        key = pool_key(cluster_name, pool_name)
        pool = await records.load_for_update(tx, caller, NODE_POOLS, key, None)
        await _hold_unpaused(tx, caller, cluster)
        if cluster.founded_at is None:
            raise Conflict(f"The cluster {cluster_name!r} is not up yet. Try again when it is.")
        if await _size(tx, cluster, pool) >= pool.spec.max_count:
            raise Conflict(
                f"The {NODE_POOLS.describe(key)} is at its maxCount of {pool.spec.max_count}. "
                "Raise that with infra_updateNodePool."
            )
        spec = pool.machine_spec(available_sizes(pool, now())[0])
        machine = await add_machine(tx, cluster, spec, pool_name=pool_name)
        await _hold_autoscaler(tx, caller, pool, grew=True)
        await records.audit(tx, caller, AuditAction.CREATE, MACHINES, machine.document())
        return machine.document()

    return await store.transaction(add)


async def remove_node(
    connector: ClusterConnector,
    caller: Caller,
    cluster_name: str,
    node_name: str,
    *,
    destroy_volumes: bool,
) -> bool:
    caller.require(Action.CHANGE_NODES, cluster_name)
    key = {"clusterName": cluster_name, NAME: node_name}

    async def remove(tx: Store) -> None:
        cluster = await managed_cluster(tx, caller, cluster_name)
        machine = await tx.records(MACHINES, caller.scope).get(key)
        if machine is None:
            if await tx.records(NODES, caller.scope).documents(key, [NAME]):
                raise BadInput.at("nodeName", "is a node of no pool; remove it with kubectl")
            return
        if machine.is_control_plane:
            raise BadInput.at("nodeName", "is in the control plane; only workers can be removed")
        is_settled = machine.removal_requested and not destroy_volumes
        if machine.marked_for_deletion and (is_settled or not machine.may_hold_volumes):
            return
        await _hold_unpaused(tx, caller, cluster)
        pools = tx.records(NODE_POOLS, caller.scope)
        pool = await pools.get(pool_key(cluster_name, machine.pool_name or ""))
        if pool and is_serving(machine) and not pool.marked_for_deletion:
            if await _size(tx, cluster, pool) <= pool.spec.min_count:
                raise Conflict(
                    f"The node pool {machine.pool_name!r} is at its minCount of "
                    f"{pool.spec.min_count}. Lower that, or first add a node with infra_addNode."
                )
            await _hold_autoscaler(tx, caller, pool, grew=False)
        if not destroy_volumes:
            await require_no_volumes(connector, tx, cluster, machine, "infra_removeNode")
        await retire(tx, machine, destroy_volumes=destroy_volumes, is_requested=True)
        subject, message = machine.document(), CONSENT if destroy_volumes else ""
        await records.audit(tx, caller, AuditAction.DELETE, MACHINES, subject, message=message)

    await connector.store.transaction(remove)
    return True


async def _hold_unpaused(tx: Store, caller: Caller, cluster: Cluster) -> None:
    if cluster.paused:
        raise Conflict(
            f"The cluster {cluster.metadata.name!r} is paused. Resume it with infra_updateCluster."
        )
    await hold_cluster(tx, caller, cluster.metadata.name)


async def _size(tx: Store, cluster: Cluster, pool: NodePool) -> int:
    return len(staying(await machines_of(tx, cluster, {"poolName": pool.metadata.name})))


async def _hold_autoscaler(tx: Store, caller: Caller, pool: NodePool, *, grew: bool) -> None:
    """The new version also cancels any autoscaler decision in progress."""
    after = pool.model_copy(deep=True).revised(caller.author)
    until = now() + timedelta(seconds=HOLD_SECONDS)
    after.scaling.no_shrinking_until = until if grew else None
    after.scaling.no_growth_until = None if grew else until
    await tx.records(NODE_POOLS, caller.scope).save(pool, after)
