"""What the generic store and services need to know about a kind of record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar, cast

from entities.base import Document, value_at
from entities.records.record import Record
from entities.records.visibility import Hidden, InCluster

R = TypeVar("R", bound=Record)
P = TypeVar("P", bound=Record)

NAME, CLUSTER_NAME = "metadata.name", "clusterName"
LABEL_TERMS = "labelTerms"
"""Where a record's labels are stored in a form that can be indexed."""
RECORD_ORDERS = {path: path for path in ("_id", "creationTime", "updateTime", "displayName")}


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    model: type[R]
    noun: str
    """The word for one record in messages."""
    collection: str
    name_path: str = NAME
    key: tuple[str, ...] = (NAME,)
    """The paths that are unique within an account."""
    unique: tuple[tuple[str, ...], ...] = ()
    """Further sets of paths that are unique within an account."""
    orders: Mapping[str, str] = field(default_factory=lambda: {**RECORD_ORDERS, NAME: NAME})
    """Each `orderBy` choice and the path it sorts on."""
    index_prefixes: tuple[tuple[str, ...], ...] = ((),)
    """The paths that lists are narrowed by, or that a filter must find quickly. Each gets an index
    for each order. Of those that suit a search equally, the first is used."""
    lookups: tuple[tuple[str, ...], ...] = ()
    """Further indexes within an account."""
    further_terms: Callable[[Document], list[str]] = lambda _: []
    """What is indexed with a record's labels. None may look like a label's term."""
    subset: Document = field(default_factory=dict)
    """For a kind that is part of another's collection: the query that its records match."""
    heartbeats: frozenset[str] = frozenset()
    """Top-level fields that are written so often that no list may filter by them. Writing them
    leaves cached counts valid."""
    access_flags: tuple[str, ...] = ()
    """Paths that turn true, without a new version, when a record's cluster becomes reachable.
    That wakes the reconcilers which wait for it."""
    visibility: InCluster | Hidden = Hidden.UNDECIDED
    """What a guest's grants show of it."""

    @property
    def name(self) -> str:
        return self.model.__name__

    def part(self, model: type[P], subset: Document) -> "Kind[P]":
        """The kind for the records of this collection that match `subset`."""
        return replace(cast("Kind[P]", self), model=model, subset=self.subset | subset)

    def describe(self, where: Document) -> str:
        """Words for the record at a key: `volume 'data' in cluster 'prod'`."""
        cluster = where.get(CLUSTER_NAME) if CLUSTER_NAME in self.key else None
        place = f" in cluster {cluster!r}" if cluster else ""
        return f"{self.noun} {where.get(self.name_path, where.get('_id'))!r}{place}"

    def key_of(self, document: Document) -> Document:
        return {path: value_at(document, path) for path in self.key}
