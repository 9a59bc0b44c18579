"""The table of versions, and the fleet summary's warnings."""

from datetime import UTC, datetime, timedelta

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.clusters.cluster import CLUSTERS
from entities.records.kind import NAME
from entities.versions.lifetimes import LIFETIME_PATHS, ClusterWarnings, warnings_of
from entities.versions.table import VersionTable

_UNDATED = datetime.min.replace(tzinfo=UTC)


def list_versions(table: VersionTable, caller: Caller) -> list[Document]:
    caller.require(Action.READ_CATALOGUES)
    return [each.document() for each in table.versions]


async def cluster_warnings(
    store: Store,
    table: VersionTable,
    caller: Caller,
    cluster_name: str | None,
    within: timedelta,
    limit: int,
) -> Document:
    where: Document = {"markedForDeletion": False, **({NAME: cluster_name} if cluster_name else {})}
    clusters = await store.records(CLUSTERS, caller.scope).documents(where, LIFETIME_PATHS)
    moment = now()
    found = [each for it in clusters for each in warnings_of(table, it, moment, within)]
    found.sort(key=lambda each: (each.at or _UNDATED, each.cluster_name))
    return ClusterWarnings(total=len(found), items=found[:limit]).document()
