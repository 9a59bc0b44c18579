"""Counts of one kind's records, grouped by fields and labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from adapters.mongo.lists.groups import count_groups
from adapters.mongo.store import Store
from entities.access.reach import NOTHING
from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.errors import violations_under
from entities.records.kind import NAME
from entities.records.search import MatchType, Search
from entities.search.by_name import mirror_checks
from entities.search.counts import Countable, Grouping
from services.mirror.reading import stale_among
from services.records import records


@dataclass(frozen=True)
class CountRequest:
    by: Sequence[str]
    labels: Sequence[str]
    cluster: str | None
    search: Search | None
    limit: int


async def count(store: Store, caller: Caller, what: Countable, request: CountRequest) -> Document:
    kind, cluster_path, place = what.kind.stored, what.kind.descriptor.cluster_path, {}
    if request.cluster is not None:
        await records.get(store, caller, CLUSTERS, {NAME: request.cluster})
        place = {cluster_path: request.cluster}
    stale = await _stale_clusters(store, caller, what, request)
    paths = [what.fields[each] for each in request.by]
    grouping = Grouping(place, request.search, paths, request.labels, cluster_path, stale)
    with violations_under("search"):
        found = await count_groups(store, caller.scope, kind, grouping, request.limit)
    return found | {
        "groups": [each | {"values": [*map(_text, each["values"])]} for each in found["groups"]],
        "isTruncated": found["groupCount"] > request.limit,
        "staleClusters": stale,
    }


async def _stale_clusters(
    store: Store, caller: Caller, what: Countable, request: CountRequest
) -> list[str]:
    checks = mirror_checks(what.kind)
    if not checks or caller.scope.visible(what.kind.stored) == NOTHING:
        return []
    stale = await stale_among(store, caller, checks, request.cluster)
    for each in request.search.conditions() if request.search else ():
        match = each.match
        if (
            each.path == what.kind.descriptor.cluster_path
            and match.match_type is not MatchType.REGEX
        ):
            named, is_negated = set(match.values()), match.match_type is MatchType.NOT_IN_ARRAY
            stale = [name for name in stale if (name in named) != is_negated]
    return stale


def _text(value: object) -> str | None:
    if value is None:
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)
