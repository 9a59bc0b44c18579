"""Which releases a release waits for.

A name in `dependsOn` must not tell a guest about a release that is hidden from them. So it reaches
only the namespaces that the release's rights cover, unless a member of the whole cluster added it.
Beyond that reach a release counts as missing: for waits, for cycles and for deletions.
"""

from dataclasses import dataclass
from typing import Self

from entities.access.impersonation import groups_showing
from entities.base import Document, value_at
from entities.records.kind import NAME
from entities.releases.release import DEFAULT_NAMESPACE

DEPENDS_ON = "spec.dependsOn"
PEER_PATHS = (
    *(NAME, "metadata.namespace", DEPENDS_ON, "wideDependencies", "runsAs.groups"),
    *("markedForDeletion", "recordVersion", "rollout.number", "status.isReady"),
    *("status.lastReadyGeneration", "status.ledger.started", "status.ledger.abandoned"),
)


@dataclass(frozen=True)
class Peer:
    """A release, as another one in its cluster needs to know it."""

    name: str
    namespace: str
    depends_on: list[str]
    wide_dependencies: list[str]
    groups: list[str] | None
    has_reached_cluster: bool
    obstacle: str
    """Why it is not ready; empty if it is."""

    @classmethod
    def of(cls, release: Document) -> Self:
        return cls(
            value_at(release, NAME),
            value_at(release, "metadata.namespace") or DEFAULT_NAMESPACE,
            value_at(release, DEPENDS_ON) or [],
            release.get("wideDependencies", []),
            value_at(release, "runsAs.groups"),
            bool(value_at(release, "status.ledger.started")),
            _obstacle(release),
        )

    def sees(self, other: "Peer") -> bool:
        return self.groups is None or not groups_showing(other.namespace).isdisjoint(self.groups)

    def needs(self, other: "Peer") -> bool:
        is_reached = other.name in self.wide_dependencies or self.sees(other)
        return other.name in self.depends_on and is_reached


def wide_dependencies(before: Peer, names: list[str], *, holds_cluster: bool) -> list[str]:
    """Those of `names` that a member of the whole cluster has added, now or earlier."""
    return [
        name
        for name in names
        if name in before.wide_dependencies or (holds_cluster and name not in before.depends_on)
    ]


def _obstacle(release: Document) -> str:
    if release.get("markedForDeletion"):
        return "is being deleted"
    if value_at(release, "status.ledger.abandoned") == value_at(release, "rollout.number"):
        return "has failed"
    is_current = value_at(release, "status.lastReadyGeneration") == release["recordVersion"]
    return "" if is_current and value_at(release, "status.isReady") else "is not ready"
