"""Grants: a role in some clusters, or in some of their namespaces."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from entities.access.accounts import Role
from entities.base import Internal, Model, now
from entities.labels import selects
from entities.names import some_of
from entities.records.kind import Kind
from entities.records.record import NamedRecord
from entities.records.visibility import Hidden

EVERY_CLUSTER = "*"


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
    """Token names, sign-in subjects as their `userId`, or proven email addresses."""
    groups: list[str] = Field(default_factory=list)
    """Values of a sign-in's `groups` claim."""
    issuer: str | None = None
    """The only issuer whose groups and addresses count."""
    role: Role
    """`viewer` or `member`."""
    cluster_selector: str | None = None
    """Selects clusters by their labels, later ones too. `*` selects all."""
    cluster_names: list[str] = Field(default_factory=list)
    """In place of `clusterSelector`."""
    namespaces: list[str] = Field(default_factory=list)
    """Empty for the whole of each cluster."""
    ttl_seconds: int | None = None
    """How long it lasts. Null until it is deleted."""

    def in_words(self) -> str:
        who = some_of([*self.subjects, *(f"group {each}" for each in self.groups)], 20)
        where = f"clusters: {self.cluster_selector or some_of(self.cluster_names, 20)}"
        namespaces = f"namespaces: {some_of(self.namespaces, 20) or 'all'}"
        lifetime = f"; for {self.ttl_seconds} s" if self.ttl_seconds else ""
        return f"Role {self.role} for {who}; {where}; {namespaces}{lifetime}."


class Grant(NamedRecord):
    """Adds a role in some clusters, or in some of their namespaces, to an account-wide role."""

    spec: GrantSpec
    """Who gets which role, and where."""
    expires_at: datetime | None = None
    """When it stops giving anything. The record stays, so that its manifest cannot revive it."""
    reported_expiry: Annotated[datetime | None, Internal] = None
    """The `expires_at` whose passing is in the timeline."""

    def has_expired(self, at: datetime | None = None) -> bool:
        return self.expires_at is not None and self.expires_at <= (at or now())

    def expiry_with(self, ttl_seconds: int | None) -> datetime | None:
        """A lifetime counts from when it was first given or last renewed."""
        if ttl_seconds is None:
            return None
        if self.expires_at is None or self.spec.ttl_seconds is None:
            return now() + timedelta(seconds=ttl_seconds)
        return self.expires_at + timedelta(seconds=ttl_seconds - self.spec.ttl_seconds)

    def covers(self, cluster: str, labels: Mapping[str, str] | None) -> bool:
        selector = self.spec.cluster_selector
        if selector is None:
            return cluster in self.spec.cluster_names
        return selector == EVERY_CLUSTER or selects(selector, labels)

    def rights_in(self, cluster: str) -> Iterable[Right]:
        namespaces: Iterable[str | None] = self.spec.namespaces or [None]
        return (Right(cluster, each, self.spec.role) for each in namespaces)


GRANTS = Kind(
    Grant,
    "grant",
    "grants",
    lookups=(("spec.subjects",), ("spec.groups",)),
    visibility=Hidden.FROM_GUESTS,
)
