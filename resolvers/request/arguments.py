"""Arguments that many fields share."""

from typing import Annotated, TypeVar

from entities.names import Line
from entities.records.paging import CursorPaginationIn
from entities.records.search import Search
from resolvers.request.context import Call
from schema.fields import about
from services.records.listing import ListRequest

S = TypeVar("S")

Filters = Annotated[S | None, about("Filters; all must match.")]
Pagination = Annotated[
    CursorPaginationIn | None, about("Which page; the first 10 in creation order by default.")
]
ClusterName = Annotated[Line, about("The cluster's name.")]
ExpectedVersion = Annotated[
    int | None, about("Refuse with `CONFLICT` unless `recordVersion` is still this.")
]


def list_request(
    call: Call,
    search: Search | None,
    pagination: CursorPaginationIn | None,
    argument: str = "pagination",
    *,
    as_stored: bool = False,
) -> ListRequest:
    """`as_stored` promises that nothing looks at or alters the page's records on their way to the
    response, so they may come ready-made."""
    # Grants only choose which records a page holds, so all guests share one copy of each.
    view = call.view_of_nodes(repr(call.caller.scope.without_grants)) if as_stored else None
    return ListRequest(search, pagination, call.selects("totalCount"), argument, view)
