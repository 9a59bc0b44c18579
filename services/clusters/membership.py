"""Listing, locking and purging clusters of every kind."""

from typing import Any

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.built_clusters.cluster import BuiltCluster
from entities.clusters.cluster import CLUSTERS, ClusterRecord, SearchCluster
from entities.records.conditions import In
from entities.records.kind import NAME, Kind
from entities.registry import CLUSTER_CONTENTS
from services.cluster_backups.retention import outlive_cluster
from services.events.timeline import hide_from_guests
from services.records import listing, records
from services.records.listing import ListRequest
from services.vpns.allocation import hand_out_blocks


async def list_clusters(
    store: Store, caller: Caller, kind: Kind[Any], request: ListRequest
) -> Document:
    everyones = isinstance(request.search, SearchCluster) and request.search.includes_others()
    visible = {} if everyones else {"ownedBy": In([None, caller.author.user_id])}
    return await listing.page(store, caller, kind, request, visible=visible)


async def purge(store: Store, cluster: ClusterRecord) -> None:
    """Forget a marked cluster. It can hold too much for one transaction, so its record goes last
    and its reconciler repeats this after a crash."""
    account, name = cluster.account_name, cluster.metadata.name
    for kind in CLUSTER_CONTENTS:
        await store.records(kind, account).delete({"clusterName": name, "clusterId": cluster.id})
    await hand_out_blocks(store, cluster)

    async def finish(tx: Store) -> None:
        if await tx.records(CLUSTERS, account).documents({"_id": cluster.id}, ["_id"]):
            await records.finish_deletion(tx, CLUSTERS, cluster)
            await hide_from_guests(tx, account, name)
            if isinstance(cluster, BuiltCluster):
                await outlive_cluster(tx, cluster)

    # Most of its events are hidden before the transaction, which hides those of the deletion.
    await hide_from_guests(store, account, name, until=cluster.update_time)
    await store.transaction(finish)


async def hold_cluster(tx: Store, caller: Caller, name: str) -> ClusterRecord:
    """Load and lock the cluster, so that a concurrent deletion conflicts with `tx`."""
    cluster = await records.load_for_update(tx, caller, CLUSTERS, {NAME: name}, None)
    await tx.records(CLUSTERS, caller.scope).set({"_id": cluster.id}, {})
    return cluster
