"""Reads pages for a view, leaving out the records that it already knows.

The database always decides which records a page holds, and at which revisions.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from adapters.mongo.records import Records
from entities.base import Document
from entities.records.conditions import In
from entities.records.paging import REVISION, Page, RecordView

Nodes = dict[str, object]
"""What stands for each record, by id."""
Read = Callable[..., Awaitable[list[Page]]]
"""`Records.pages`, lacking only its `fields` and `consume`."""


async def read_for_view(
    stored: Records[Any], read: Read, view: RecordView
) -> tuple[list[Page], Nodes]:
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
