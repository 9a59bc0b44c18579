"""A search by name across kinds: its arguments, its order and its cursors.

The results are a sequence of sections, each holding one kind's records in order of name and id.
The sections of exact names come first, so a page reads only as many sections as it takes to fill.
"""

import base64
import hashlib
from dataclasses import dataclass
from typing import Annotated, Self

import orjson
from pydantic import AfterValidator, Field, StringConstraints

from entities.base import Document, Model
from entities.errors import BadInput, Violation
from entities.mirror.descriptor import MirroredKind
from entities.names import Line
from entities.records.kind import CLUSTER_NAME, NAME
from entities.records.paging import (
    CursorPaginationIn,
    CursorPaginationSortDirection,
    page_size,
)
from entities.records.visibility import InCluster
from entities.registry import RecordKind

MAX_TEXT_LENGTH = 253
NUMEROUS_KINDS = (
    RecordKind.PERSISTENT_VOLUME_CLAIM,
    RecordKind.PERSISTENT_VOLUME,
    RecordKind.VOLUME_ATTACHMENT,
    RecordKind.POD,
    RecordKind.WARNING_EVENT,
    RecordKind.RESOURCE,
)
"""Their names are mostly generated, so they come last and are read only if a page has room."""
_RANKED = (*(each for each in RecordKind if each not in NUMEROUS_KINDS), *NUMEROUS_KINDS)


def _stripped(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


class NameSearch(Model):
    text: Annotated[Line, StringConstraints(max_length=MAX_TEXT_LENGTH), AfterValidator(_stripped)]
    """A part of a name or a display name, in any letter case. It is never read as a pattern."""
    kinds: list[RecordKind] | None = Field(default=None, min_length=1, max_length=100)
    """Only records of these kinds."""
    cluster_name: Line | None = None
    """Only this cluster, and what is in it."""
    namespace: Line | None = None
    """Only the namespaces of this name, and what is in them."""
    pagination: CursorPaginationIn | None = None
    """Which page; the first 10 by default. The order cannot be chosen."""

    def places(self) -> dict[RecordKind, Document]:
        """The kinds that can hold a result, in order, each with its query for the place."""
        wanted = set(self.kinds or RecordKind)
        # A kind that is part of another would give its records twice.
        wanted -= {
            it for it in wanted if it.stored.subset and RecordKind.covering(it.stored) in wanted
        }
        found = {}
        for kind in (each for each in _RANKED if each in wanted):
            asked = (cluster_path(kind), self.cluster_name), (namespace_path(kind), self.namespace)
            if all(path or value is None for path, value in asked):
                found[kind] = {path: value for path, value in asked if path and value is not None}
        return found


def cluster_path(kind: RecordKind) -> str | None:
    path = kind.descriptor.cluster_path
    return (
        path if path != CLUSTER_NAME or "cluster_name" in kind.stored.model.model_fields else None
    )


def namespace_path(kind: RecordKind) -> str | None:
    place = kind.stored.visibility
    return place.namespace if isinstance(place, InCluster) else None


def mirror_checks(kind: RecordKind) -> list[str]:
    """The checks of a cluster without which its records of a kind are stale."""
    if isinstance(kind.stored, MirroredKind):
        return kind.stored.checks
    return ["connection"] if kind.descriptor.needs_cluster else []


@dataclass(frozen=True)
class Section:
    kind: RecordKind
    is_exact: bool

    @property
    def paths(self) -> tuple[str, ...]:
        """Where the text is looked for. A mirrored object's display name is its name."""
        stored = self.kind.stored
        has_one_name = self.is_exact or stored.orders.get("displayName") == NAME
        return (stored.name_path,) if has_one_name else (stored.name_path, "displayName")


@dataclass(frozen=True)
class Hit:
    section: Section
    name: str
    id: str


@dataclass(frozen=True)
class SearchWindow:
    """The range of the results that a page request asks for."""

    sections: list[Section]
    fingerprint: str
    size: int
    from_end: bool
    after: Hit | None = None
    before: Hit | None = None

    @classmethod
    def of(cls, account: str, search: NameSearch) -> Self:
        asked, kinds = search.pagination or CursorPaginationIn(), search.places()
        sections = [Section(kind, is_exact) for is_exact in (True, False) for kind in kinds]
        identity = [account, search.text, sorted(set(search.kinds or ()))]
        identity += [search.cluster_name or "", search.namespace or ""]
        fingerprint = hashlib.sha256(orjson.dumps(identity)).hexdigest()[:12]
        faults, bounds = _unsupported(asked), []
        for name, cursor in (("after", asked.after), ("before", asked.before)):
            try:
                bounds.append(_parsed(cursor, fingerprint, sections) if cursor else None)
            except ValueError as error:
                faults.append(Violation(name, str(error)))
        BadInput.raise_for(faults)
        from_end = asked.last is not None or (asked.first is None and bool(asked.before))
        size = page_size({"first": asked.first, "last": asked.last} if search.pagination else None)
        return cls(sections, fingerprint, size, from_end, *bounds)

    def cursor(self, hit: Hit) -> str:
        parts = [self.fingerprint, hit.section.kind, hit.section.is_exact, hit.name, hit.id]
        return base64.urlsafe_b64encode(orjson.dumps(parts)).decode().rstrip("=")


def _unsupported(asked: CursorPaginationIn) -> list[Violation]:
    fixed = "cannot be chosen: a search gives exact names first, then each kind by name"
    refusals = (
        (
            None not in (asked.first, asked.last),
            "last",
            "cannot be combined with first; give one of them",
        ),
        (asked.order_by is not None, "orderBy", fixed),
        (asked.sort_direction is CursorPaginationSortDirection.DESC, "sortDirection", fixed),
    )
    return [Violation(path, message) for applies, path, message in refusals if applies]


def _parsed(cursor: str, fingerprint: str, sections: list[Section]) -> Hit:
    try:
        mark, kind, is_exact, name, id_ = orjson.loads(base64.urlsafe_b64decode(cursor + "=="))
        if not (isinstance(name, str) and isinstance(id_, str)):
            raise TypeError
        hit = Hit(Section(RecordKind(kind), is_exact is True), name, id_)
    except (ValueError, TypeError):
        raise ValueError("is not a cursor of a search; pass one as a page returned it") from None
    if mark != fingerprint or hit.section not in sections:
        raise ValueError("is a cursor of another search; start again without it")
    return hit
