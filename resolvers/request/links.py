"""Links from a record to another, or to a list. Those of a page's records are read together."""

from collections.abc import Callable
from typing import Any

from entities.base import Document, Model, value_at
from entities.records.kind import Kind
from entities.records.search import Search
from resolvers.request.arguments import Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields


async def neighbour(call: Call, kind: Kind[Any], paths: dict[str, str]) -> Document | None:
    """The record in the parent's cluster whose key is held at these paths of the parent."""
    key = {own: value_at(call.parent, parents) for own, parents in paths.items()}
    if not all(key.values()):
        return None
    return await call.context.record(kind, key | {"clusterName": call.parent["clusterName"]})


def in_cluster(cluster: Document) -> Document:
    return {"clusterName": cluster["metadata"]["name"]}


def nested_list(
    file: Fields,
    owner: type[Model],
    name: str,
    kind: Kind[Any],
    filters: type[Search],
    list_of: Callable[[Document], Document | None] = in_cluster,
    description: str = "",
) -> None:
    """The list is null for a parent for which `list_of` gives None."""

    @file.on(
        owner, name, connection(kind.model) | None, description=description or f"Its {kind.noun}s."
    )
    async def resolve(
        call: Call,
        search: Filters[filters] = None,  # type: ignore[valid-type]
        pagination: Pagination = None,
    ) -> Document | None:
        if (within := list_of(call.parent)) is None:
            return None
        request = list_request(call, search, pagination, as_stored=True)
        page = await call.context.page(kind, request, within)
        return page | {"clusterName": within.get("clusterName")}
