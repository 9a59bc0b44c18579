"""Bring-your-own clusters."""

from typing import Annotated

from entities.access.rules import Action
from entities.base import Document, Model
from entities.bindings.status import ClusterBindings
from entities.built_clusters.cluster import Cluster
from entities.clusters.cluster import (
    BYOK_CLUSTERS,
    CLUSTERS,
    BYOKCluster,
    BYOKClusterChange,
    BYOKClusterIn,
    ClusterRecord,
    SearchCluster,
    is_stale,
)
from entities.records.kind import NAME
from entities.records.record import CreatedOrUpdatedBy
from resolvers.request.arguments import ClusterName, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.clusters import attaching, membership
from services.records import records

fields = Fields()


@fields.query("infra_listBYOKClusters", connection(BYOKCluster) | None)
async def list_clusters(
    call: Call, search: Filters[SearchCluster] = None, pagination: Pagination = None
) -> Document:
    """The attached clusters that are nobody's or the caller's."""
    request = list_request(call, search, pagination, as_stored=True)
    return await membership.list_clusters(call.store, call.caller, BYOK_CLUSTERS, request)


@fields.query("infra_getBYOKCluster", BYOKCluster | None)
async def get_cluster(call: Call, name: ClusterName) -> Document:
    """One attached cluster."""
    return await records.get(call.store, call.caller, BYOK_CLUSTERS, {NAME: name})


@fields.mutation("infra_createBYOKCluster", BYOKCluster | None)
async def create_cluster(
    call: Call, cluster: Annotated[BYOKClusterIn, about("The cluster to attach.")]
) -> Document:
    """Attach a cluster. The server connects in the background; `status` tells how that goes."""
    return await attaching.create_cluster(call.backend, call.caller, cluster)


@fields.mutation("infra_updateBYOKCluster", BYOKCluster | None, arguments=BYOKClusterChange)
async def update_cluster(call: Call, change: BYOKClusterChange) -> Document:
    """Rename, relabel or protect a cluster, or give it new credentials, which are tried first.
    What is left out stays."""
    return await attaching.update_cluster(call.backend, call.caller, change)


@fields.mutation("infra_deleteBYOKCluster", bool)
async def delete_cluster(
    call: Call,
    name: ClusterName,
    cascade: Annotated[
        bool, about("Also forget its releases, with their values, and its plugin installations.")
    ] = False,
) -> bool:
    """Detach a cluster and forget its records. In the cluster, only its `bindings` are removed."""
    return await attaching.delete_cluster(
        call.backend.connector, call.caller, name, cascade=cascade
    )


@fields.on(ClusterRecord, "deletionProtection", bool)
def deletion_protection(call: Call) -> bool:
    """While true, the cluster cannot be deleted or detached, and does not expire."""
    return bool(call.parent.get("deletionProtection"))


@fields.on(ClusterRecord, "protectedBy", CreatedOrUpdatedBy | None)
def protected_by(call: Call) -> Document | None:
    """Who set `deletionProtection`, and so may lift it. Admins always may."""
    return call.parent.get("protectedBy")


@fields.on(ClusterRecord, "bindings", ClusterBindings | None)
def bindings(call: Call) -> Document | None:
    """The RBAC bindings that the server keeps in it. Null until it has connected, and unless the
    caller is a member or an admin of the whole account."""
    return call.parent.get("bindings") if call.caller.may(Action.CHANGE_CLUSTER) else None


@fields.on(ClusterRecord, "stale", bool)
def stale(call: Call) -> bool:
    """True when the cluster is offline or a part of it is not being mirrored."""
    return is_stale(call.parent)


async def cluster_of(call: Call) -> Document | None:
    """The cluster that `clusterName` names."""
    return await call.context.record(CLUSTERS, {NAME: call.parent["clusterName"]})


def link_to_cluster(file: Fields, owner: type[Model]) -> None:
    file.on(owner, "cluster", Cluster | None)(cluster_of)
