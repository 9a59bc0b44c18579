"""Finding the local volumes that would be lost with machines."""

from collections.abc import Sequence
from functools import partial

from adapters.mongo.store import Store
from entities.access.rules import Caller, Scope
from entities.built_clusters.cluster import Cluster
from entities.errors import InUse, Unavailable
from entities.machines.local_volumes import (
    LocalVolume,
    VolumeIndex,
    has_data_to_keep,
    named,
    remedy,
)
from entities.machines.machine import MACHINES, Machine
from entities.mirror.kinds import NODES, VOLUMES
from entities.records.conditions import Not
from services.clusters.credentials import ClusterConnector
from services.records.shared_reads import SharedReads

_PINNED = {"spec.nodeAffinity": Not(None)}
_reads: SharedReads[VolumeIndex] = SharedReads()


async def live_volumes(
    connector: ClusterConnector, cluster: Cluster, machines: Sequence[Machine]
) -> list[LocalVolume]:
    """From the cluster, because the mirror may be behind. Raises an ApiError if it cannot tell."""
    if not (at_risk := [each for each in machines if each.may_hold_volumes]):
        return []
    return (await _reads.read(cluster.id, lambda: _index(connector, cluster))).on(at_risk)


async def volumes_without_consent(
    connector: ClusterConnector, cluster: Cluster, machines: Sequence[Machine]
) -> list[LocalVolume]:
    """Those that keep these machines from being replaced, control-plane machines included."""
    asked = [it for it in machines if it.metadata.name not in cluster.may_destroy_volumes_on]
    as_replaced = [each.model_copy(update={"is_replaced": True}) for each in asked]
    return await live_volumes(connector, cluster, as_replaced)


async def require_no_volumes(
    connector: ClusterConnector, tx: Store, cluster: Cluster, machine: Machine, mutation: str
) -> None:
    """For a removal that a caller asks for without consent."""
    ask = partial(live_volumes, connector, cluster, [machine])
    try:
        volumes = await tx.slow_call(("local volumes", cluster.id, machine.metadata.name), ask)
    except Unavailable:
        # The machine's reconciler checks again, and keeps the machine until it can tell.
        return
    if volumes:
        raise InUse(f"That would destroy local volumes: {named(volumes)}. {remedy(mutation)}")


async def mirrored_volumes(
    store: Store, caller: Caller, cluster_name: str, pool_name: str
) -> list[LocalVolume]:
    """For display only: the mirror may be stale, so no decision may rely on it."""
    account, where = caller.whole_account, {"clusterName": cluster_name}
    machines = await store.records(MACHINES, account).all(where | {"poolName": pool_name})
    return await _mirrored(store, account, cluster_name, machines) if machines else []


async def last_known_volumes(
    connector: ClusterConnector, cluster: Cluster, machines: Sequence[Machine]
) -> list[LocalVolume]:
    """On machines of any role and phase. For a cluster that is down, the mirror is all there is."""
    if not machines:
        return []
    try:
        ask = partial(_index, connector, cluster)
        return (await connector.store.slow_call(("volume index", cluster.id), ask)).on(machines)
    except Unavailable:
        store, name = connector.store, cluster.metadata.name
        return await _mirrored(store, cluster.account_name, name, machines)


async def _mirrored(
    store: Store, account: Scope | str, cluster_name: str, machines: Sequence[Machine]
) -> list[LocalVolume]:
    where = {"clusterName": cluster_name}
    fields = ["metadata.name", "spec", "status.phase"]
    volumes = await store.records(VOLUMES, account).documents(where | _PINNED, fields)
    nodes = await store.records(NODES, account).documents(where, ["metadata"])
    return VolumeIndex(volumes, nodes).on(machines)


async def _index(connector: ClusterConnector, cluster: Cluster) -> VolumeIndex:
    async with connector.listing(cluster, "volumes") as kube:
        volumes = [each async for each in kube.items(VOLUMES.path) if has_data_to_keep(each)]
        if not volumes:
            return VolumeIndex([], [])
        nodes = [{"metadata": each["metadata"]} async for each in kube.items(NODES.path)]
        return VolumeIndex(volumes, nodes)
