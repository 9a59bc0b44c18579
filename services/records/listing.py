"""Paged, filtered lists of any kind."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from adapters.mongo.lists.pages import PageQuery, pages_at_once
from adapters.mongo.records import Records
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.errors import violations_under
from entities.records.conditions import In
from entities.records.kind import NAME, Kind
from entities.records.paging import REVISION, CursorPaginationIn, Page, RecordView, Window
from entities.records.search import Search
from services.records import records

Nodes = dict[str, object]
"""The rendered value of each record, by id."""
Read = Callable[..., Awaitable[list[Page]]]
"""`Records.pages`, lacking only its `fields` and `consume`."""


@dataclass(frozen=True)
class ListRequest:
    search: Search | None = None
    pagination: CursorPaginationIn | None = None
    count: bool = False
    pagination_argument: str = "pagination"
    """What the field calls its pagination, for the paths of violations."""
    view: RecordView | None = None
    """With one, a page's nodes are what the view made of its records."""


async def page(
    store: Store,
    caller: Caller,
    kind: Kind[Any],
    request: ListRequest,
    within: Document | None = None,
    *,
    visible: Document | None = None,
    unscoped: bool = False,
) -> Document:
    """With `unscoped`, `within` alone says what the caller may see of the account."""
    lists = [within or {}]
    return (await pages(store, caller, kind, request, lists, visible=visible, unscoped=unscoped))[0]


async def page_in_cluster(
    store: Store, caller: Caller, kind: Kind[Any], request: ListRequest, cluster: str | None
) -> Document:
    """One cluster's records, or without one the whole fleet's."""
    if cluster is None:
        return await page(store, caller, kind, request)
    found = await page(store, caller, kind, request, {"clusterName": cluster})
    if not found["edges"]:
        # A mistyped cluster must not look like an empty one.
        await records.get(store, caller, CLUSTERS, {NAME: cluster})
    return found


async def pages(
    store: Store,
    caller: Caller,
    kind: Kind[Any],
    request: ListRequest,
    lists: Sequence[Document],
    *,
    visible: Document | None = None,
    unscoped: bool = False,
) -> list[Document]:
    """The same page of several lists. Cursors belong to a list; `visible` only hides records."""
    with violations_under(request.pagination_argument):
        queries = [
            PageQuery(
                within | (visible or {}),
                Window.of(kind, caller.account, within, request.pagination),
            )
            for within in lists
        ]
    stored, found = store.records(kind, caller.whole_account if unscoped else caller.scope), []
    # A view caches whole records, for callers with different grants too.
    at_once, view = pages_at_once(request.search), None if stored.mask else request.view
    with violations_under("search"):
        for start in range(0, len(queries), at_once):
            batch = queries[start : start + at_once]
            read = partial(stored.pages, batch, request.search, count=request.count)
            pages, nodes = (
                await _read_for_view(stored, read, view) if view else (await read(), None)
            )
            found += [
                each.connection(query.window.order, nodes)
                for each, query in zip(pages, batch, strict=True)
            ]
    return found


async def _read_for_view(
    stored: Records[Any], read: Read, view: RecordView
) -> tuple[list[Page], Nodes]:
    """Leaves out the records that the view has cached. The database still decides which records a
    page holds, and at which revisions."""
    found = await _by_revisions(stored, read, view) if view.is_warm else None
    return found or await _at_once(read, view)


async def _by_revisions(
    stored: Records[Any], read: Read, view: RecordView
) -> tuple[list[Page], Nodes] | None:
    """None if a record changed between the two reads, as it may no longer belong in its page."""
    pages = await read((REVISION,))
    nodes, unknown, recall = {}, {}, view.recall
    for page in pages:
        for document in page.documents:
            if (node := recall(document)) is None:
                unknown[document["_id"]] = document.get(REVISION)
            else:
                nodes[document["_id"]] = node
    if unknown:
        view.is_warm = len(nodes) > len(unknown)
        wanted = {"_id": In(unknown)}
        for document in await stored.documents(wanted, view.fields | {REVISION}):
            if document.get(REVISION) == unknown[document["_id"]]:
                nodes[document["_id"]] = view.render(document)
    return (pages, nodes) if unknown.keys() <= nodes.keys() else None


async def _at_once(read: Read, view: RecordView) -> tuple[list[Page], Nodes]:
    nodes: Nodes = {}
    rendered, recall, render = 0, view.recall, view.render

    def consume(document: Document) -> None:
        nonlocal rendered
        if (node := recall(document)) is None:
            node, rendered = render(document), rendered + 1
        nodes[document["_id"]] = node

    pages = await read(view.fields | {REVISION}, consume)
    view.is_warm = len(nodes) > 2 * rendered
    return pages, nodes
