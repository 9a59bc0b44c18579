"""Hands arguments to resolvers directly. Strawberry's conversion would only copy them."""

from collections.abc import Callable
from typing import Any

import strawberry
from graphql import (
    GraphQLArgument,
    GraphQLField,
    GraphQLFieldResolver,
    GraphQLInputField,
    GraphQLInputObjectType,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
    get_named_type,
)

from entities.base import Document

DIRECT = "direct"
"""An attribute of a resolver: the same, taking parent, info and the arguments that are not null."""


class DirectResolvers:
    """Takes the place of the executor's middleware manager."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._direct = {
            field.resolve: direct
            for type_ in schema.type_map.values()
            if isinstance(type_, GraphQLObjectType)
            for field in type_.fields.values()
            if (direct := _direct(field))
        }

    def get_field_resolver(self, resolve: GraphQLFieldResolver) -> GraphQLFieldResolver:
        return self._direct.get(resolve, resolve)


def _direct(field: GraphQLField) -> GraphQLFieldResolver | None:
    declared: Any = field.extensions.get("strawberry-definition")
    resolver = declared and declared.base_resolver
    start: Callable[..., Any] | None = resolver and getattr(resolver.wrapped_func, DIRECT, None)
    if not start:
        return None

    def resolve(parent: Any, info: GraphQLResolveInfo[Any], /, **sent: Any) -> Any:
        return start(parent, strawberry.Info(info, declared), _given(field.args, sent))

    return resolve


def _given(
    fields: dict[str, GraphQLArgument] | dict[str, GraphQLInputField], sent: Document
) -> Document:
    """Null means the same as leaving a field out, but not inside a `Map`."""
    given = {}
    for name, value in sent.items():
        if isinstance(value, dict | list):
            type_ = get_named_type(fields[name].type)
            is_object = isinstance(type_, GraphQLInputObjectType)
            given[name] = _objects(type_, value) if is_object else value
        elif value is not None:
            given[name] = value
    return given


def _objects(type_: Any, value: Any) -> Any:
    if isinstance(value, list):
        return [_objects(type_, each) for each in value]
    return value and _given(type_.fields, value)
