"""Managed clusters."""

from typing import Annotated

from entities.base import Document, value_at
from entities.built_clusters.cluster import BUILT_CLUSTERS, Cluster, ClusterStatus
from entities.built_clusters.inputs import ClusterIn
from entities.built_clusters.spec import ClusterSpec
from entities.clouds.cloud import CloudResource
from entities.clusters.cluster import CLUSTERS, SearchCluster
from entities.names import Line
from entities.records.kind import NAME
from resolvers.kubeconfigs import FROM_GET
from resolvers.request.arguments import (
    ClusterName,
    ExpectedVersion,
    Filters,
    Pagination,
    list_request,
)
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.built_clusters import changes, deletion
from services.clouds import orphans
from services.clusters import membership
from services.managed_clusters import reading, upgrades
from services.records import records

fields = Fields()


@fields.query("infra_listClusters", connection(Cluster) | None)
async def list_clusters(
    call: Call, search: Filters[SearchCluster] = None, pagination: Pagination = None
) -> Document:
    """The managed and hosted clusters that are nobody's or the caller's."""
    request = list_request(call, search, pagination, as_stored=True)
    return await membership.list_clusters(call.store, call.caller, BUILT_CLUSTERS, request)


@fields.query("infra_listAllClusters", connection(Cluster) | None)
async def list_all_clusters(
    call: Call, search: Filters[SearchCluster] = None, pagination: Pagination = None
) -> Document:
    """The managed, hosted and attached clusters that are nobody's or the caller's."""
    request = list_request(call, search, pagination, as_stored=True)
    return await membership.list_clusters(call.store, call.caller, CLUSTERS, request)


@fields.query("infra_getCluster", Cluster | None)
async def get_cluster(call: Call, name: ClusterName) -> Document:
    """One cluster, managed or attached."""
    found = await records.get(call.store, call.caller, CLUSTERS, {NAME: name})
    return found | {FROM_GET: True}


@fields.query("infra_listOrphans", list[CloudResource] | None)
async def list_orphans(
    call: Call,
    secret_name: Annotated[Line, about("The provider secret to search with.")],
    region: Annotated[Line | None, about("One region; all of them by default.")] = None,
) -> list[Document]:
    """What this server made for clusters of this account that are no longer on record. It asks
    the cloud and deletes nothing; members only."""
    return await orphans.list_orphans(call.backend.cloud_sites, call.caller, secret_name, region)


@fields.mutation("infra_createCluster", Cluster | None)
async def create_cluster(
    call: Call, cluster: Annotated[ClusterIn, about("The cluster to build.")]
) -> Document:
    """Build a cluster. That happens in the background; `status` tells how it goes."""
    return await changes.create_cluster(call.backend, call.caller, cluster)


@fields.mutation("infra_updateCluster", Cluster | None)
async def update_cluster(
    call: Call,
    cluster: Annotated[ClusterIn, about("The cluster. What is left out stays.")],
    expected_version: ExpectedVersion = None,
) -> Document:
    """Rename, relabel, pause or protect a cluster, change its expiry or who may reach it,
    upgrade it, or resize its control plane."""
    return await changes.update_cluster(call.backend, call.caller, cluster, expected_version)


@fields.mutation("infra_retryCluster", Cluster | None)
async def retry_cluster(call: Call, name: ClusterName) -> Document:
    """Carry on after a permanent failure of a cluster, or of one of its networks or machines."""
    retried = await changes.retry_cluster(call.store, call.caller, name)
    return _as_seen(call, retried)


@fields.mutation("infra_pauseClusterUpgrade", Cluster | None)
async def pause_cluster_upgrade(call: Call, name: ClusterName) -> Document:
    """Replace no further machine of a cluster or its pools. A replacement that has begun is
    finished, and lost machines are still repaired."""
    return _as_seen(call, await upgrades.pause_upgrade(call.store, call.caller, name))


@fields.mutation("infra_resumeClusterUpgrade", Cluster | None)
async def resume_cluster_upgrade(
    call: Call,
    name: ClusterName,
    destroy_volumes: Annotated[
        bool, about("Agree to lose the local volumes of all machines that are now to be replaced.")
    ] = False,
) -> Document:
    """Go on replacing machines, after a pause or after a machine that did not join."""
    resumed = await upgrades.resume_upgrade(
        call.store, call.caller, name, destroy_volumes=destroy_volumes
    )
    return _as_seen(call, resumed)


def _as_seen(call: Call, cluster: Document) -> Document:
    mask = call.caller.scope.masking(CLUSTERS)
    return mask(cluster) if mask else cluster


@fields.mutation("infra_deleteCluster", bool)
async def delete_cluster(
    call: Call,
    name: ClusterName,
    cascade: Annotated[bool, about("Delete its node pools too.")] = False,
    force: Annotated[
        bool, about("Forget the cluster now. `infra_listOrphans` lists what is left running.")
    ] = False,
) -> bool:
    """Take a cluster down. Its record goes once its clouds or its host hold nothing of it."""
    return await deletion.delete_cluster(
        call.store,
        call.backend.processes,
        call.caller,
        name,
        cascade=cascade,
        force=force,
    )


@fields.on(Cluster, "spec", ClusterSpec)
def spec(call: Call) -> Document:
    """What the cluster was asked to be."""
    return reading.spec_of(call.parent)


@fields.on(Cluster, "status", ClusterStatus)
async def status(call: Call) -> Document:
    """What the server last saw."""
    return await reading.status_of(call.store, call.caller, call.parent)


@fields.on(Cluster, "paused", bool)
def paused(call: Call) -> bool:
    """While true, nothing of the cluster is created, changed or replaced, except certificates."""
    return bool(call.parent.get("paused"))


@fields.on(Cluster, "upgradePaused", bool)
def upgrade_paused(call: Call) -> bool:
    """While true, an upgrade or a change of machines replaces no further machine."""
    return bool(call.parent.get("upgradePaused"))


@fields.on(Cluster, "cloudResources", list[CloudResource])
async def cloud_resources(call: Call) -> list[Document]:
    """What it owns in the clouds, as last seen."""
    name = value_at(call.parent, NAME)
    found = await deletion.cloud_resources(call.store, call.caller.scope, name)
    return [each.document() for each in found]
