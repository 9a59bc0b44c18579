"""Backups of managed and hosted clusters."""

from typing import Annotated

from entities.base import Document, Id
from entities.cluster_backups.backup import CLUSTER_BACKUPS, ClusterBackup, SearchClusterBackups
from entities.names import Line
from entities.records.kind import NAME
from resolvers.request.arguments import ClusterName, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.cluster_backups import listing, requests, retention
from services.records import records

fields = Fields()


@fields.query("infra_listClusterBackups", connection(ClusterBackup) | None)
async def list_backups(
    call: Call,
    cluster_name: Annotated[
        Line | None, about("Only those of clusters with this name; all by default.")
    ] = None,
    search: Filters[SearchClusterBackups] = None,
    pagination: Pagination = None,
) -> Document:
    """The backups of clusters, deleted ones too. No grant shows them to a guest."""
    request = list_request(call, search, pagination, as_stored=True)
    return await listing.list_backups(call.store, call.caller, cluster_name, request)


@fields.query("infra_getClusterBackup", ClusterBackup | None)
async def get_backup(call: Call, name: Annotated[Line, about("The backup's name.")]) -> Document:
    """One backup."""
    return await records.get(call.store, call.caller, CLUSTER_BACKUPS, {NAME: name})


@fields.mutation("infra_backUpCluster", ClusterBackup | None)
async def back_up(call: Call, name: ClusterName) -> Document:
    """Back up a managed or hosted cluster now. That happens in the background; wait for the
    backup to be ready."""
    return await requests.back_up(call.store, call.caller, name)


@fields.mutation("infra_purgeClusterBackups", int | None)
async def purge(
    call: Call,
    cluster_name: Annotated[Line, about("The name that the deleted cluster had.")],
    cluster_id: Annotated[
        Id | None, about("One of the deleted clusters of that name; all of them by default.")
    ] = None,
) -> int:
    """Remove a deleted cluster's backups, so that it cannot be revived. Those of a cluster that
    now has the name stay. Returns how many. For admins."""
    return await retention.purge_backups(call.store, call.caller, cluster_name, cluster_id)
