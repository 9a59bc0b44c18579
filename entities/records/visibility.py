"""How a kind says which of its records a guest's grants show. `Scope.visible` applies it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

from entities.base import Document

if TYPE_CHECKING:
    from entities.access.reach import Reach


class Hidden(Enum):
    FROM_GUESTS = "no grant shows the kind"
    UNDECIDED = "the same, for a kind that has not said; a test refuses it"


@dataclass(frozen=True)
class InCluster:
    """A record is shown to a guest who holds the whole of its cluster."""

    cluster: str = "clusterName"
    """The path of the cluster's name."""
    namespace: str | None = None
    """With this path, also to one who holds the namespace that it names."""
    with_any_namespace: bool = False
    """Whether any namespace of the cluster is enough."""
    only: Document = field(default_factory=dict)
    """What a record must match besides."""
    unless_member: Document = field(default_factory=dict)
    """The same, but not for a member of the whole of its cluster."""
    shown: "Callable[[Document, Reach], Document] | None" = None
    """A copy of a record without what lies beyond the guest's grants, if it can hold any."""
