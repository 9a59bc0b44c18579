"""Keyset paging. A cursor holds a record's sort value and id, so it outlives the record."""

import base64
import binascii
import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from operator import itemgetter
from typing import Any, Protocol, Self

import orjson
from pydantic import Field

from entities.base import Document, Model, value_at
from entities.errors import BadInput, Violation
from entities.records.conditions import NONE_OF

DEFAULT_PAGE_SIZE = 10
PAGE_LIMIT = 1000
EXPIRY = "expiry"
_TIME_PATHS = ("creationTime", "updateTime", EXPIRY)
"""The orders whose cursors hold a time."""
_URL_SAFE = bytes.maketrans(b"+/", b"-_")


class CursorPaginationSortDirection(StrEnum):
    """The direction of a list's order."""

    ASC = "ASC"
    DESC = "DESC"


class CursorPaginationIn(Model):
    """Which page to return. Without a count, a page holds up to 1,000 records."""

    first: int | None = Field(default=None, ge=0)
    """Take this many records from the start; more than 1,000 means 1,000."""
    after: str | None = None
    """Start after this cursor."""
    last: int | None = Field(default=None, ge=0)
    """Take this many records from the end; more than 1,000 means 1,000."""
    before: str | None = None
    """End before this cursor."""
    order_by: str | None = None
    """`_id` (creation order, the default), `creationTime`, `updateTime`, `displayName`, and
    `metadata.name` or, for domains, `domainName`. Certificates have `expiresAt` in place of the
    two times."""
    sort_direction: CursorPaginationSortDirection = CursorPaginationSortDirection.ASC
    """`ASC` by default."""


class PageInfo(Model):
    """Where a page lies in its list."""

    start_cursor: str | None = None
    """The cursor of the page's first record."""
    end_cursor: str | None = None
    """The cursor of the page's last record."""
    has_next_page: bool
    """True when records follow this page."""
    has_previous_page: bool
    """True when records precede this page."""
    has_prev_page: bool
    """The same as `hasPreviousPage`."""


def page_size(pagination: Document | None) -> int:
    """The most records that a `CursorPaginationIn` can return."""
    if pagination is None:
        return DEFAULT_PAGE_SIZE
    counts = [n for key in ("first", "last") if (n := pagination.get(key)) is not None]
    return max(0, min([*counts, PAGE_LIMIT]))


@dataclass(frozen=True)
class Position:
    value: str | datetime
    id: str


@dataclass(frozen=True)
class Order:
    """One ordering of one list, and the cursors that belong to it."""

    path: str
    descending: bool
    fingerprint: str

    @property
    def place(self) -> Callable[[Document], tuple[Any, str]]:
        """Gives a record's sort value and id."""
        if (path := self.path) == "_id":
            return itemgetter(path, path)
        if "." in path:
            return lambda document: (value_at(document, path), document["_id"])
        return lambda document: (document.get(path), document["_id"])

    def cursors(self, documents: Iterable[Document]) -> list[str]:
        mark, encode = (self.fingerprint,), binascii.b2a_base64
        # Encoded as lines of one text, which is twice as fast as `urlsafe_b64encode` for each.
        lines = b"".join([encode(orjson.dumps(mark + at)) for at in map(self.place, documents)])
        return lines.translate(_URL_SAFE, b"=").decode().split()

    def parse(self, cursor: str) -> Position:
        try:
            fingerprint, value, id_ = orjson.loads(base64.urlsafe_b64decode(cursor + "=="))
            if not (isinstance(value, str) and isinstance(id_, str)):
                raise TypeError
            if fingerprint == self.fingerprint:
                if self.path in _TIME_PATHS:
                    return Position(datetime.fromisoformat(value).astimezone(UTC), id_)
                return Position(value, id_)
        except (ValueError, TypeError, OverflowError):
            raise ValueError("is not a cursor; pass one exactly as a page returned it") from None
        raise ValueError("is a cursor of another list or order; start again without it")


@lru_cache(maxsize=1024)
def _order(path: str, descending: bool, list_identity: bytes) -> Order:
    return Order(path, descending, hashlib.sha256(list_identity).hexdigest()[:12])


class Ordered(Protocol):
    """What can be listed, such as a `Kind`."""

    @property
    def name(self) -> str: ...

    @property
    def orders(self) -> Mapping[str, str]:
        """The path for each value of `orderBy`."""


@dataclass(frozen=True)
class Window:
    """The range of a list that a page request asks for."""

    order: Order
    size: int
    from_end: bool
    after: Position | None
    before: Position | None

    @classmethod
    def of(
        cls, kind: Ordered, account: str, within: Document, pagination: CursorPaginationIn | None
    ) -> Self:
        asked = pagination or CursorPaginationIn()
        faults = []
        if asked.first is not None and asked.last is not None:
            faults.append(Violation("last", "cannot be combined with first; give one of them"))
        if (path := kind.orders.get(asked.order_by or "_id")) is None:
            choices = ", ".join(sorted(kind.orders))
            raise BadInput([*faults, Violation("orderBy", f"must be one of {choices}")])
        descending = asked.sort_direction is CursorPaginationSortDirection.DESC
        # What a list excludes may change between two of its pages.
        fixed = {key: value for key, value in within.items() if key != NONE_OF}
        identity = orjson.dumps([kind.name, account, fixed, path, descending], default=repr)
        order = _order(path, descending, identity)
        bounds = {}
        for name, cursor in (("after", asked.after), ("before", asked.before)):
            try:
                bounds[name] = order.parse(cursor) if cursor else None
            except ValueError as error:
                faults.append(Violation(name, str(error)))
        BadInput.raise_for(faults)
        from_end = asked.last is not None or (asked.first is None and bool(asked.before))
        size = page_size({"first": asked.first, "last": asked.last} if pagination else None)
        return cls(order, size, from_end, bounds["after"], bounds["before"])


@dataclass(frozen=True)
class Page:
    documents: list[Document]
    has_previous: bool
    has_next: bool
    total: int | None

    def connection(self, order: Order, nodes: Mapping[str, object] | None = None) -> Document:
        """`nodes` stand for the documents with those ids."""
        edges = [
            {"cursor": cursor, "node": nodes[each["_id"]] if nodes else each}
            for cursor, each in zip(order.cursors(self.documents), self.documents, strict=True)
        ]
        return {
            "edges": edges,
            "totalCount": self.total,
            "pageInfo": {
                "startCursor": edges[0]["cursor"] if edges else None,
                "endCursor": edges[-1]["cursor"] if edges else None,
                "hasNextPage": self.has_next,
                "hasPreviousPage": self.has_previous,
                "hasPrevPage": self.has_previous,
            },
        }


REVISION = "revision"
"""The stored counter that rises with every write to a record, status included."""


class RecordView(Protocol):
    """How a list's records will be rendered, so that only the needed fields are read."""

    is_warm: bool
    """Set by the reader: whether most records of the last page were cached."""

    @property
    def fields(self) -> frozenset[str]:
        """The top-level fields that `render` reads."""

    def recall(self, document: Document) -> object | None:
        """The cached result of `render` for this `_id` and revision, if there is one."""

    def render(self, document: Document) -> object:
        """The value that represents the record in the page."""
