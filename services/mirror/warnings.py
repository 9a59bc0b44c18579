"""The bounds on warnings that are read or applied apart from a cluster's mirror."""

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import now, value_at
from entities.clusters.cluster import CLUSTERS
from entities.mirror.warnings import CHECK_REASON, KEPT_FOR, WARNINGS
from entities.records.conditions import Below
from entities.records.kind import NAME
from entities.records.status import CAPPED


async def capped_clusters(store: Store, caller: Caller) -> list[str]:
    found = await store.records(CLUSTERS, caller.scope).documents({CHECK_REASON: CAPPED}, [NAME])
    return sorted(value_at(each, NAME) for each in found)


async def remove_expired_warnings(store: Store, account: str) -> None:
    """Also those of clusters that are offline."""
    await store.records(WARNINGS, account).delete({"updateTime": Below(now() - KEPT_FOR)})
