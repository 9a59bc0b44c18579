"""Node pools, and their single workers."""

from typing import Annotated

from entities.base import Document
from entities.built_clusters.cluster import Cluster
from entities.machines.local_volumes import LocalVolume
from entities.machines.machine import MACHINES, Machine, SearchMachines
from entities.names import Line
from entities.node_pools.inputs import NodePoolIn
from entities.node_pools.pool import NODE_POOLS, NodePool, NodePoolFailure, SearchNodepool
from resolvers.clusters import link_to_cluster
from resolvers.request.arguments import (
    ClusterName,
    ExpectedVersion,
    Filters,
    Pagination,
    list_request,
)
from resolvers.request.context import Call
from resolvers.request.links import nested_list
from schema.connections import connection
from schema.fields import Fields, about
from services.machines import local_volumes
from services.node_pools import changes, workers
from services.records import records

fields = Fields()

_PoolName = Annotated[Line, about("The pool's name.")]
_Pool = Annotated[NodePoolIn, about("The pool.")]
DestroyVolumes = Annotated[
    bool | None, about("Consent to end machines that hold local volumes, whose data is then lost.")
]


def _in_pool(pool: Document) -> Document:
    return {"clusterName": pool["clusterName"], "poolName": pool["metadata"]["name"]}


link_to_cluster(fields, NodePool)
nested_list(fields, Cluster, "nodePools", NODE_POOLS, SearchNodepool)
nested_list(fields, NodePool, "machines", MACHINES, SearchMachines, _in_pool)


@fields.on(NodePoolFailure, "consoleTail", str | None)
def console_tail(call: Call) -> str | None:
    """The end of the machine's console output. Null for viewers."""
    return changes.console_tail(call.caller, call.parent)


@fields.on(NodePool, "localVolumes", list[LocalVolume])
async def volumes_of(call: Call) -> list[Document]:
    """The bound and retained volumes on its machines' own disks, as last mirrored."""
    store, caller, pool = call.store, call.caller, call.parent
    names = pool["clusterName"], pool["metadata"]["name"]
    return [each.document() for each in await local_volumes.mirrored_volumes(store, caller, *names)]


@fields.query("infra_listNodePools", connection(NodePool) | None)
async def list_pools(
    call: Call,
    cluster_name: ClusterName,
    search: Filters[SearchNodepool] = None,
    pagination: Pagination = None,
) -> Document:
    """A cluster's node pools."""
    request = list_request(call, search, pagination, as_stored=True)
    return await changes.list_pools(call.store, call.caller, cluster_name, request)


@fields.query("infra_getNodePool", NodePool | None)
async def get_pool(call: Call, cluster_name: ClusterName, pool_name: _PoolName) -> Document:
    """One node pool."""
    key = changes.pool_key(cluster_name, pool_name)
    return await records.get(call.store, call.caller, NODE_POOLS, key)


@fields.mutation("infra_createNodePool", NodePool | None)
async def create_pool(call: Call, cluster_name: ClusterName, pool: _Pool) -> Document:
    """Add a pool to a managed cluster. Its machines are launched once the cluster is up."""
    return await changes.create_pool(call.backend, call.caller, cluster_name, pool)


@fields.mutation("infra_updateNodePool", NodePool | None)
async def update_pool(
    call: Call, cluster_name: ClusterName, pool: _Pool, expected_version: ExpectedVersion = None
) -> Document:
    """Change a pool; what is left out stays. Any update retries a pool whose machines failed."""
    backend, caller = call.backend, call.caller
    return await changes.update_pool(backend, caller, cluster_name, pool, expected_version)


@fields.mutation("infra_deleteNodePool", bool)
async def delete_pool(
    call: Call,
    cluster_name: ClusterName,
    pool_name: _PoolName,
    destroy_volumes: DestroyVolumes = None,
) -> bool:
    """Drain and end a pool's machines. Its record goes once they have. Those that hold local
    volumes are kept, and named in its `removal` check, until a call has `destroyVolumes`."""
    return await changes.delete_pool(
        call.store, call.caller, cluster_name, pool_name, destroy_volumes=bool(destroy_volumes)
    )


@fields.mutation("infra_addNode", Machine | None)
async def add_node(call: Call, cluster_name: ClusterName, pool_name: _PoolName) -> Document:
    """Launch one more worker, up to `maxCount`. The pool then does not shrink for five minutes."""
    return await workers.add_node(call.store, call.caller, cluster_name, pool_name)


@fields.mutation("infra_removeNode", bool)
async def remove_node(
    call: Call,
    cluster_name: ClusterName,
    node_name: Annotated[Line, about("The worker's name.")],
    destroy_volumes: DestroyVolumes = None,
) -> bool:
    """Drain and end one worker, down to `minCount`. Its pool then does not grow for five
    minutes. One that holds local volumes is `IN_USE` without `destroyVolumes`."""
    backend, caller = call.backend, call.caller
    return await workers.remove_node(
        backend.connector, caller, cluster_name, node_name, destroy_volumes=bool(destroy_volumes)
    )
