"""What a query can ask of a record, in terms that belong to no database.

A query maps dotted paths to the value that each must have, or to a comparison. All its entries
must hold, so queries are combined with `|`. A path that a record lacks has the value None.

    {"clusterName": "prod", "phase": In(FAILED)} | any_of({"paused": True}, {"expiresAt": None})
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from entities.base import Document, value_at

T = TypeVar("T")


@dataclass(frozen=True)
class ValueAt:
    """As an operand: another field of the same record."""

    path: str
    default: object = None


@dataclass(frozen=True)
class Comparison(Generic[T]):
    operand: T


class In(Comparison[Collection[object]]): ...


class NotIn(Comparison[Collection[object]]): ...


class Not(Comparison[object]): ...


class SameAs(Comparison[ValueAt]): ...


class Above(Comparison[datetime | int | ValueAt]): ...


class Below(Comparison[datetime | int]): ...


class AtMost(Comparison[datetime | int]): ...


class Contains(Comparison[str]):
    """A match of a regular expression, in any letter case."""


ANY_OF, NONE_OF = "(any of)", "(none of)"


def any_of(*queries: Document) -> Document:
    return {ANY_OF: queries}


def none_of(*queries: Document) -> Document:
    return {NONE_OF: queries}


def matches(document: Document, query: Document) -> bool:
    """Without the database, for a query of values, `In`, `NotIn` and `any_of`."""
    return all(_holds(document, path, wanted) for path, wanted in query.items())


def _holds(document: Document, path: str, wanted: Any) -> bool:
    if path == ANY_OF:
        return any(matches(document, each) for each in wanted)
    if isinstance(wanted, In | NotIn):
        return (value_at(document, path) in wanted.operand) == isinstance(wanted, In)
    return bool(value_at(document, path) == wanted)
