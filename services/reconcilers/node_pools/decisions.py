"""Storing what a pool has decided, but only if what it decided on still holds."""

from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster
from entities.machines.machine import Machine
from entities.node_pools.pool import NODE_POOLS, NodePool
from services.machines.life_cycle import machines_of
from services.reconcilers.runtime.job import Superseded


async def store_decision(
    tx: Store, cluster: Cluster, machines: Sequence[Machine], pool: NodePool
) -> None:
    pools = tx.records(NODE_POOLS, pool.account_name)
    stored = await pools.get({"_id": pool.id, "recordVersion": pool.record_version})
    # Writing to the cluster makes concurrent decisions of its pools conflict.
    is_same_cluster = await tx.records(MANAGED_CLUSTERS, pool.account_name).set(
        {"_id": cluster.id, "recordVersion": cluster.record_version}, {}
    )
    newcomers = {m.id for m in await machines_of(tx, cluster)} - {m.id for m in machines}
    if stored is None or not is_same_cluster or newcomers:
        raise Superseded
    remembered = {"scaling": pool.scaling, "last_failure": pool.last_failure}
    await pools.save(stored, stored.model_copy(update=remembered))
