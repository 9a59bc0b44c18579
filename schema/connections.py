"""Relay connections: the edge and page types of each kind of record."""

from typing import Any

from pydantic import create_model

from entities.base import GeneratedModel, Model
from entities.records.paging import PageInfo
from entities.records.type_names import graphql_name
from schema.fields import about

CONNECTION_SUFFIX = "PaginatedRecords"

_connections: dict[type[Model], type[Model]] = {}


def connection(node: type[Model]) -> type[Model]:
    if node not in _connections:
        name, shown = node.__name__, graphql_name(node.__name__)
        edge: Any = create_model(
            f"{name}Edge",
            __base__=GeneratedModel,
            __doc__=f"A `{shown}` and its place in a list.",
            cursor=(str, about("Pass it as `after` or `before` to page on from here.")),
            node=(node, about("The record.")),
        )
        _connections[node] = create_model(
            f"{name}{CONNECTION_SUFFIX}",
            __base__=GeneratedModel,
            __doc__=f"One page of a list of `{shown}` records.",
            edges=(list[edge], about("The page's records, in order.")),
            page_info=(PageInfo, about("Where the page lies in its list.")),
            total_count=(int, about("How many records match the search, on all pages.")),
        )
    return _connections[node]
