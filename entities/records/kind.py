"""What the generic store and services need to know about a kind of record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from entities.base import Document, value_at
from entities.records.record import Record

R = TypeVar("R", bound=Record)

NAME, CLUSTER_NAME = "metadata.name", "clusterName"
LABEL_TERMS = "labelTerms"
"""Where a record's labels are stored in a form that can be indexed."""
RECORD_ORDERS = {path: path for path in ("_id", "creationTime", "updateTime", "displayName")}


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    model: type[R]
    noun: str
    """What messages call one record."""
    collection: str
    name_path: str = NAME
    key: tuple[str, ...] = (NAME,)
    """The paths that are unique within an account."""
    unique: tuple[tuple[str, ...], ...] = ()
    """Further sets of paths that are unique within an account."""
    orders: Mapping[str, str] = field(default_factory=lambda: {**RECORD_ORDERS, NAME: NAME})
    """Each `orderBy` choice and the path it sorts on."""
    scopes: tuple[tuple[str, ...], ...] = ((),)
    """The paths that lists are narrowed by, or that a filter must find quickly. Each gets an index
    for each order. Of those that suit a search equally, the first is used."""
    lookups: tuple[tuple[str, ...], ...] = ()
    """Further indexes within an account."""
    subset: Document = field(default_factory=dict)
    """For a kind that is part of another's collection: the query that its records match."""

    @property
    def name(self) -> str:
        return self.model.__name__

    def describe(self, where: Document) -> str:
        """Words for the record at a key: `volume 'data' in cluster 'prod'`."""
        cluster = where.get(CLUSTER_NAME) if CLUSTER_NAME in self.key else None
        place = f" in cluster {cluster!r}" if cluster else ""
        return f"{self.noun} {where.get(self.name_path, where.get('_id'))!r}{place}"

    def key_of(self, document: Document) -> Document:
        return {path: value_at(document, path) for path in self.key}
