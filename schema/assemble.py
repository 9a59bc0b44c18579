"""Builds the Federation subgraph from resolvers."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from graphql import GraphQLInterfaceType, GraphQLObjectType, GraphQLUnionType
from strawberry.federation import Schema
from strawberry.schema.config import StrawberryConfig
from strawberry.types.field import StrawberryField

from entities.base import Model
from schema.derive import Types, declare
from schema.execution import Prepared
from schema.fields import MUTATION, QUERY, SUBSCRIPTION, Call, Fields, Owner, Resolver
from schema.scalars import SCALARS
from schema.unions import type_of


class _Subgraph(Schema):
    def process_errors(self, *_: object, **__: object) -> None:
        """Strawberry would log every error, and the values in it. `schema.errors` decides."""


def assemble(files: Iterable[Fields], call: type[Call[Any]]) -> Schema:
    by_owner: defaultdict[Owner, list[Resolver]] = defaultdict(list)
    keys: dict[type[Model], tuple[str, ...]] = {}
    nodes: set[type[Model]] = set()
    hidden: set[tuple[type[Model], str]] = set()
    for file in files:
        nodes |= file.nodes
        hidden |= file.hidden
        keys |= file.keys
        for resolver in file.resolvers:
            by_owner[resolver.owner].append(resolver)

    def fields_of(owner: Owner) -> list[StrawberryField]:
        lineage = [owner] if isinstance(owner, str) else reversed(owner.__mro__)
        return [resolver.field(types, call) for each in lineage for resolver in by_owner[each]]

    def root(name: str, description: str) -> type:
        return declare(type(name, (), {}), fields_of(name), description)

    types = Types(fields_of, keys, nodes, hidden)
    schema = _Subgraph(
        query=root(QUERY, "Reads, answered from the database."),
        mutation=root(MUTATION, "Changes. Each is audited."),
        subscription=root(SUBSCRIPTION, "News, over a WebSocket with `graphql-transport-ws`."),
        extensions=[Prepared],
        config=StrawberryConfig(
            auto_camel_case=False, default_resolver=dict.get, scalar_map=SCALARS
        ),
        federation_version="2.5",
    )
    for each in schema._schema.type_map.values():
        if isinstance(each, GraphQLUnionType | GraphQLInterfaceType):
            each.resolve_type = type_of
        elif isinstance(each, GraphQLObjectType):
            # Strawberry expects instances of a type that has an interface, and ours are dicts.
            each.is_type_of = None
    return schema
