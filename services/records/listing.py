"""Paged, filtered lists of any kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from adapters.mongo.lists.pages import PageQuery, pages_at_once
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput
from entities.records.kind import NAME, Kind
from entities.records.paging import CursorPaginationIn, RecordView, Window
from entities.records.search import Search
from services.records import records
from services.records.viewed_pages import read_for_view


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
    scope: Document | None = None,
    *,
    visible: Document | None = None,
) -> Document:
    return (await pages(store, caller, kind, request, [scope or {}], visible=visible))[0]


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
    scopes: Sequence[Document],
    *,
    visible: Document | None = None,
) -> list[Document]:
    """The same page of several lists. Cursors belong to a scope; `visible` only hides records."""
    try:
        queries = [
            PageQuery(
                scope | (visible or {}), Window.of(kind, caller.account, scope, request.pagination)
            )
            for scope in scopes
        ]
    except BadInput as error:
        raise error.under(request.pagination_argument) from None
    at_once, view = pages_at_once(request.search), request.view
    stored, found = store.records(kind, caller.scope), []
    try:
        for start in range(0, len(queries), at_once):
            batch = queries[start : start + at_once]
            read = partial(stored.pages, batch, request.search, count=request.count)
            pages, nodes = await read_for_view(stored, read, view) if view else (await read(), None)
            found += [
                each.connection(query.window.order, nodes)
                for each, query in zip(pages, batch, strict=True)
            ]
    except BadInput as error:
        raise error.under("search") from None
    return found
