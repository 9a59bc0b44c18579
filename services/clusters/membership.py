"""Listing, locking and purging clusters of every kind."""

from typing import Any

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import CLUSTERS, ClusterRecord, SearchCluster
from entities.records.conditions import In
from entities.records.kind import NAME, Kind
from entities.registry import CLUSTER_CONTENTS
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
    for kind in CLUSTER_CONTENTS:
        await store.records(kind, cluster.account_name).delete(
            {"clusterName": cluster.metadata.name, "clusterId": cluster.id}
        )
    await hand_out_blocks(store, cluster)
    await store.transaction(lambda tx: records.finish_deletion(tx, CLUSTERS, cluster))


async def hold_cluster(tx: Store, caller: Caller, name: str) -> ClusterRecord:
    """Load and lock the cluster, so that a concurrent deletion conflicts with `tx`."""
    cluster = await records.load_for_update(tx, caller, CLUSTERS, {NAME: name}, None)
    await tx.records(CLUSTERS, caller.scope).set({"_id": cluster.id}, {})
    return cluster
