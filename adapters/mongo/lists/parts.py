"""A guest's list as parts that each walk an index, without passing over what is hidden.

MongoDB merges up to 200 ranges of one index in order, one for each cluster or namespace. Whole
clusters and namespaces need different indexes, so each alternative of the scope is read on its
own, in parts of that size, and their pages are merged here.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from adapters.mongo.lists.filters import Filter
from adapters.mongo.lists.scans import MERGED_VALUES
from entities.base import Document
from entities.records.conditions import ANY_OF, In
from entities.records.kind import Kind
from entities.records.paging import Page, Window
from entities.records.visibility import InCluster

# With more ranges than these hold, MongoDB sorts what the guest may see.
_MOST_PARTS = 25
_FEW_VALUES = 10


class Part(NamedTuple):
    where: Document
    visible: Document
    """The rest of the scope, which chooses no index."""


def parts_of(
    kind: Kind[Any], where: Document, visible: Document, filters: Sequence[Filter]
) -> list[Part]:
    """At least one, and exactly one for a list within a cluster or a record."""
    place = kind.visibility
    branches = visible.get(ANY_OF, [visible])
    if not (
        isinstance(place, InCluster)
        and (place.cluster,) in kind.index_prefixes
        and all(isinstance(each.get(place.cluster), In) for each in branches)
        and not _has_narrower_index(kind, place.cluster, where, filters)
    ):
        return [Part(where, visible)]

    def parts(branch: Document) -> Iterator[Part]:
        rest = {path: it for path, it in (visible | branch).items() if path != ANY_OF}
        clusters = _asked_for(place.cluster, rest.pop(place.cluster).operand, where, filters)
        each_takes, fixed = 1, dict(where)
        if place.namespace in rest:
            held = _asked_for(place.namespace, rest[place.namespace].operand, where, filters)
            each_takes, fixed[place.namespace] = max(1, len(held)), In(held)
            # A cursor's range replaces what `where` says of the order's path.
            if place.namespace not in kind.orders.values():
                del rest[place.namespace]
        size = max(MERGED_VALUES // each_takes, len(clusters) // _MOST_PARTS + 1)
        for start in range(0, len(clusters), size):
            yield Part(fixed | {place.cluster: In(clusters[start : start + size])}, rest)

    return [*chain(*map(parts, branches))] or [Part(where | {place.cluster: In(())}, {})]


def merged(pages: Sequence[Page], window: Window) -> Page:
    """One list's page, from the same page of each of its parts."""
    documents = [each for page in pages for each in page.documents]
    documents.sort(key=window.order.place, reverse=window.order.descending)
    extra = max(0, len(documents) - window.size)
    before, after = (extra, 0) if window.from_end else (0, extra)
    totals = [page.total for page in pages if page.total is not None]
    return Page(
        documents[before : len(documents) - after],
        has_previous=bool(before) or any(page.has_previous for page in pages),
        has_next=bool(after) or any(page.has_next for page in pages),
        total=sum(totals) if totals else None,
    )


def _has_narrower_index(
    kind: Kind[Any], cluster_path: str, where: Document, filters: Sequence[Filter]
) -> bool:
    """As for one record's events, or for a few names or ids."""
    if where:
        return cluster_path not in where
    narrower = kind.index_prefixes[: kind.index_prefixes.index((cluster_path,))]
    return any(
        each.path == "_id" or ((each.path,) in narrower and 0 < len(each.values) <= _FEW_VALUES)
        for each in filters
    )


def _asked_for(
    path: str, held: Collection[str], where: Document, filters: Sequence[Filter]
) -> list[str]:
    """Those of the held names that the list and its filters leave."""
    if path in where:
        held = [where[path]] if where[path] in held else []
    wanted = [set(each.values) for each in filters if each.path == path and each.values]
    return [name for name in held if all(name in each for each in wanted)]
