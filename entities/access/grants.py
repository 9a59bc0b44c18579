"""Grants: a role in some clusters, or in some of their namespaces."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from entities.access.accounts import Role
from entities.base import Model
from entities.labels import selects
from entities.records.kind import Kind
from entities.records.record import NamedRecord


@dataclass(frozen=True)
class Right:
    """A role in one cluster."""

    cluster: str
    namespace: str | None
    """None for the whole cluster."""
    role: Role


class GrantSpec(Model):
    """Who gets which role, and where."""

    subjects: list[str] = Field(default_factory=list)
    """Token names or sign-in subjects."""
    groups: list[str] = Field(default_factory=list)
    """Values of a sign-in's `groups` claim."""
    role: Role
    """`viewer` or `member`."""
    cluster_selector: str | None = None
    """Selects clusters by their labels, later ones too."""
    cluster_names: list[str] = Field(default_factory=list)
    """In place of `clusterSelector`."""
    namespaces: list[str] = Field(default_factory=list)
    """Empty for the whole of each cluster."""
    ttl_seconds: int | None = None
    """How long it lasts. Null until it is deleted."""


class Grant(NamedRecord):
    """Adds a role in some clusters, or in some of their namespaces, to an account-wide role."""

    spec: GrantSpec
    """Who gets which role, and where."""
    expires_at: datetime | None = None
    """When it stops giving anything."""

    def covers(self, cluster: str, labels: Mapping[str, str] | None) -> bool:
        if self.spec.cluster_selector is None:
            return cluster in self.spec.cluster_names
        return selects(self.spec.cluster_selector, labels)

    def rights_in(self, cluster: str) -> Iterable[Right]:
        namespaces: Iterable[str | None] = self.spec.namespaces or [None]
        return (Right(cluster, each, self.spec.role) for each in namespaces)


GRANTS = Kind(Grant, "grant", "grants")
