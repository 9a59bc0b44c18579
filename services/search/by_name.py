"""Finds records of any kind by a part of their names."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

from adapters.mongo.lists.names import NameScan
from adapters.mongo.store import Store
from entities.access.reach import NOTHING
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import violations_under
from entities.mirror.descriptor import MirroredKind
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.search.by_name import (
    NUMEROUS_KINDS,
    Hit,
    NameSearch,
    SearchWindow,
    Section,
    cluster_path,
    mirror_checks,
    namespace_path,
)
from services.mirror.reading import stale_among
from services.mirror_rules import resources
from services.records import records

_NEEDED = {RecordKind.GRANT: Action.MANAGE_GRANTS}
"""As their lists do, these refuse a caller who asks for them. Otherwise the scope hides them."""


async def search(store: Store, caller: Caller, wanted: NameSearch, *, count: bool) -> Document:
    """A connection, whose nodes are as they are stored."""
    for kind in _NEEDED.keys() & set(wanted.kinds or ()):
        caller.require(_NEEDED[kind])
    with violations_under("pagination"):
        window = SearchWindow.of(caller.account, wanted)
    if wanted.cluster_name is not None:
        await records.get(store, caller, CLUSTERS, {NAME: wanted.cluster_name})
    places = _visible_places(caller, wanted)
    scans = {
        each: NameScan(store.records(each.kind.stored, caller.scope), each, place, wanted.text)
        for each in window.sections
        if (place := places.get(each.kind)) is not None
    }
    hits, has_previous, has_next = await _Results(window, scans).page()
    totals = await asyncio.gather(*(each.total() for each in scans.values() if count))
    return {
        "edges": await _edges(store, caller, window, hits),
        "totalCount": sum(totals),
        "pageInfo": {
            "startCursor": window.cursor(hits[0]) if hits else None,
            "endCursor": window.cursor(hits[-1]) if hits else None,
            "hasNextPage": has_next,
            "hasPreviousPage": has_previous,
            "hasPrevPage": has_previous,
        },
    }


async def stale_clusters(store: Store, caller: Caller, wanted: NameSearch) -> list[str]:
    """A name that the server keeps itself, such as a cluster's, is never stale."""
    kinds = [it for it in _visible_places(caller, wanted) if isinstance(it.stored, MirroredKind)]
    checks = [*chain(*map(mirror_checks, kinds))]
    names = await stale_among(store, caller, checks, wanted.cluster_name) if checks else []
    if RecordKind.RESOURCE in kinds:
        extent = resources.Extent(wanted.cluster_name, None)
        names += await resources.stale_clusters(store, caller, extent)
    return sorted(set(names))


def _visible_places(caller: Caller, wanted: NameSearch) -> dict[RecordKind, Document]:
    places, visible = wanted.places(), caller.scope.visible
    return {kind: place for kind, place in places.items() if visible(kind.stored) != NOTHING}


@dataclass(frozen=True)
class _Results:
    window: SearchWindow
    scans: dict[Section, NameScan]

    async def page(self) -> tuple[list[Hit], bool, bool]:
        """With whether any result precedes it, and whether any follows."""
        window, forward = self.window, not self.window.from_end
        near, far = (window.after, window.before) if forward else (window.before, window.after)
        met = await self._walk(near, far, window.size + 1 + bool(near), forward=forward)
        inside = [each for each in met if each not in (near, far)]
        # A cursor's own record shows that something lies beyond it, unless it has been deleted.
        behind = bool(
            near and (near in met or await self._walk(near, None, 1, forward=not forward))
        )
        ahead = len(inside) > window.size or bool(
            far and (far in met or await self._walk(far, None, 1, forward=forward))
        )
        hits = inside[: window.size]
        return (hits, behind, ahead) if forward else (hits[::-1], ahead, behind)

    async def _walk(
        self, start: Hit | None, end: Hit | None, limit: int, *, forward: bool
    ) -> list[Hit]:
        """The first from `start` to `end`, both included."""
        sections = self.window.sections[:: 1 if forward else -1]
        first = sections.index(start.section) if start else 0
        last = sections.index(end.section) if end else len(sections)
        found: list[Hit] = []
        for batch in _batches([it for it in sections[first : last + 1] if it in self.scans]):
            room = limit - len(found)
            reads = (
                self.scans[each].hits(_in(each, start), _in(each, end), room, forward=forward)
                for each in batch
            )
            found += chain(*await asyncio.gather(*reads))
            if len(found) >= limit:
                break
        return found[:limit]


def _in(section: Section, hit: Hit | None) -> Hit | None:
    return hit if hit and hit.section == section else None


def _batches(sections: Sequence[Section]) -> Iterator[list[Section]]:
    """Those that are read at once. A long scan waits until the page is known to need it."""

    def batch_of(section: Section) -> object:
        if section.is_exact:
            return None
        if section.kind in NUMEROUS_KINDS:
            return section.kind
        return isinstance(section.kind.stored, MirroredKind)

    return ([*batch] for _, batch in groupby(sections, batch_of))


async def _edges(
    store: Store, caller: Caller, window: SearchWindow, hits: Sequence[Hit]
) -> list[Document]:
    """Without the records that have been deleted since they were found."""
    ids: dict[RecordKind, list[str]] = {}
    for each in hits:
        ids.setdefault(each.section.kind, []).append(each.id)
    reads = (records.get_by_ids(store, caller, kind.stored, each) for kind, each in ids.items())
    found = {each["_id"]: each for each in chain(*await asyncio.gather(*reads)) if each}
    return [_edge(window, each, found[each.id]) for each in hits if each.id in found]


def _edge(window: SearchWindow, hit: Hit, record: Document) -> Document:
    kind = hit.section.kind
    cluster, namespace = cluster_path(kind), namespace_path(kind)
    return {
        "cursor": window.cursor(hit),
        "kind": kind,
        "objectKind": record["kind"] if isinstance(kind.stored, MirroredKind) else None,
        "name": hit.name,
        "displayName": record["displayName"],
        "clusterName": cluster and value_at(record, cluster),
        "namespace": namespace and value_at(record, namespace),
        "record": record,
    }
