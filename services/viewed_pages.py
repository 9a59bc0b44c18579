"""Reads pages for a view, leaving out the records that it already knows."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any

from adapters.mongo.records import Records
from entities.paging import Page
from entities.record_view import REVISION, RecordView

Nodes = dict[str, object]
"""What stands for each record, by id."""


async def read_for_view(
    stored: Records[Any], read: Callable[[Collection[str]], Awaitable[list[Page]]], view: RecordView
) -> tuple[list[Page], Nodes]:
    """The database always decides which records a page holds, and at which revisions."""
    fields = view.fields | {REVISION}
    if view.is_warm:
        pages = await read({REVISION})
        nodes, unknown = _recalled(pages, view)
        if unknown:
            for document in await stored.documents({"_id": {"$in": list(unknown)}}, fields):
                if document.get(REVISION) == unknown[document["_id"]]:
                    nodes[document["_id"]] = view.render(document)
        # One that changed between the two reads may no longer belong in its page.
        if unknown.keys() <= nodes.keys():
            return pages, nodes
    pages = await read(fields)
    nodes, unknown = _recalled(pages, view)
    for page in pages:
        nodes |= {
            each["_id"]: view.render(each) for each in page.documents if each["_id"] in unknown
        }
    return pages, nodes


def _recalled(pages: list[Page], view: RecordView) -> tuple[Nodes, dict[str, int | None]]:
    """The known records, and the revisions of the others."""
    nodes, unknown, recall = {}, {}, view.recall
    for page in pages:
        for document in page.documents:
            if (node := recall(document)) is None:
                unknown[document["_id"]] = document.get(REVISION)
            else:
                nodes[document["_id"]] = node
    if nodes or unknown:
        view.is_warm = len(nodes) > len(unknown)
    return nodes, unknown
