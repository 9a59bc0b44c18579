"""Listing backups, those of deleted clusters too."""

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.cluster_backups.backup import CLUSTER_BACKUPS
from entities.clusters.cluster import CLUSTERS
from entities.records.kind import NAME
from services.records import listing, records
from services.records.listing import ListRequest


async def list_backups(
    store: Store, caller: Caller, cluster_name: str | None, request: ListRequest
) -> Document:
    if cluster_name is None:
        return await listing.page(store, caller, CLUSTER_BACKUPS, request)
    where = {"clusterName": cluster_name}
    found = await listing.page(store, caller, CLUSTER_BACKUPS, request, where)
    backups = store.records(CLUSTER_BACKUPS, caller.scope)
    if not (found["edges"] or await backups.documents(where, ["_id"], limit=1)):
        # A mistyped cluster must not look like one without backups.
        await records.get(store, caller, CLUSTERS, {NAME: cluster_name})
    return found
