"""Unions of record types, and the interface `Node`.

A value names its own type, as Federation's representations do.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from entities.base import Document, Model
from entities.records.type_names import graphql_name

TYPE_NAME = "__typename"


class AnyNode:
    """The annotation of `Node`. Its resolvers pass each value through `as_type`."""


@dataclass(frozen=True)
class OneOf:
    name: str
    description: str
    models: tuple[type[Model], ...]


def one_of(name: str, description: str, models: Iterable[type[Model]]) -> Any:
    """The annotation of a union. Its resolvers pass each value through `as_type`."""
    return Annotated[Any, OneOf(name, description, tuple(models))]


def as_type(model: type[Model], document: Document) -> Document:
    return document | {TYPE_NAME: graphql_name(model.__name__)}


def type_of(document: Document, *_: object) -> str:
    name: str = document[TYPE_NAME]
    return name
