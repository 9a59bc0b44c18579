"""The search by name."""

from entities.base import Document, Model
from entities.records.paging import PageInfo
from entities.registry import RecordKind
from entities.search.by_name import NameSearch
from resolvers.records.changes import AnyRecord
from resolvers.request.context import Call
from schema.fields import Fields
from schema.unions import as_type
from services.records.kinds import shown
from services.search import by_name

fields = Fields()


class SearchResultEdge(Model):
    """A record that a search found, with what a search box shows of any kind."""

    cursor: str
    """Pass it as `after` or `before` to page on from here."""
    kind: RecordKind
    """The record's kind."""
    object_kind: str | None = None
    """For a mirrored object, its kind in Kubernetes, such as `Deployment`."""
    name: str
    """The record's name."""
    display_name: str
    """The name to show to people."""
    cluster_name: str | None = None
    """The cluster that the record is, or is in."""
    namespace: str | None = None
    """The namespace that the record is, or is in."""


class SearchResultPaginatedRecords(Model):
    """One page of a search's results."""

    edges: list[SearchResultEdge]
    """The page's records, in order."""
    page_info: PageInfo
    """Where the page lies among the results."""
    total_count: int
    """How many records match, on all pages. Counting them passes over every name."""


@fields.query("infra_search", SearchResultPaginatedRecords | None, arguments=NameSearch)
async def search(call: Call, wanted: NameSearch) -> Document:
    """Records and mirrored objects of any kind, by a part of their name or display name. Exact
    names come first. Then come clusters and the server's other records, then mirrored objects,
    with pods and warnings last; each kind is in order of name."""
    page = await by_name.search(call.store, call.caller, wanted, count=call.selects("totalCount"))
    selected = call.selected(at_any_depth=True)
    for kind in {edge["kind"] for edge in page["edges"]} if "node" in selected else ():
        edges = [edge for edge in page["edges"] if edge["kind"] is kind]
        found = [edge["record"] for edge in edges]
        visible = await shown(call.backend, call.caller, kind, found, selected)
        for edge, record in zip(edges, visible, strict=True):
            edge["record"] = record
    return page | {"wanted": wanted}


@fields.on(SearchResultEdge, "node", AnyRecord)
def node(call: Call) -> Document:
    """The record."""
    return as_type(call.parent["kind"].descriptor.model, call.parent["record"])


@fields.on(SearchResultPaginatedRecords, "staleClusters", list[str])
async def stale_clusters(call: Call) -> list[str]:
    """The clusters whose objects may be missing from these results, or be gone."""
    return await by_name.stale_clusters(call.store, call.caller, call.parent["wanted"])
