"""How the mirror of one resource in one cluster stands. Its objects belong to this record."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Internal
from entities.mirror_rules.paths import is_within
from entities.mirror_rules.rule import Wanted
from entities.records.kind import CLUSTER_NAME, Kind
from entities.records.record import Record
from entities.records.search import Matches, MatchFilterIn, OneOf, Search
from entities.records.visibility import Hidden


class ResourceMirrorState(StrEnum):
    """`CAPPED` means that a limit keeps objects or values out. While `CATCHING_UP`, `FORBIDDEN` or
    `FAILED`, what is stored is the last known state."""

    MIRRORED = "MIRRORED"
    CAPPED = "CAPPED"
    NOT_SERVED = "NOT_SERVED"
    CATCHING_UP = "CATCHING_UP"
    FORBIDDEN = "FORBIDDEN"
    FAILED = "FAILED"


CURRENT_STATES = (
    ResourceMirrorState.MIRRORED,
    ResourceMirrorState.CAPPED,
    ResourceMirrorState.NOT_SERVED,
)


class ResourceMirror(Record):
    """How the mirror of one resource in one cluster stands."""

    cluster_name: str
    """The cluster."""
    resource: str
    """The plural and the group."""
    state: ResourceMirrorState = ResourceMirrorState.CATCHING_UP
    """How it stood when the cluster last answered."""
    message: str = ""
    """Why, and what to do about it."""
    api_version: str | None = None
    """The group and the version that are read."""
    objects: int = 0
    """How many objects are stored."""
    bytes: int = 0
    """Their size, as it counts towards the limit."""
    is_for_viewers: bool = False
    """Whether the cluster's role `view` covers the resource. If not, a guest sees its objects only
    as a member of the whole cluster."""
    rules: list[str] = Field(default_factory=list)
    """The rules that ask for it."""
    fields: list[str] = Field(default_factory=list)
    """The paths that they keep."""
    column_fields: list[str] = Field(default_factory=list)
    """The paths that are kept because printer columns show them."""
    cluster_id: Annotated[str, Internal]

    def holds_more_than(self, wanted: Wanted | None) -> bool:
        if wanted is None or self.marked_for_deletion:
            return True
        if not wanted.has_room and self.objects:
            return True
        return not all(is_within(each, wanted.fields) for each in self.fields)


class SearchResourceMirrors(Search):
    """Filters for the mirrors of a rule; all must match."""

    cluster_name: Annotated[MatchFilterIn | None, Matches(CLUSTER_NAME)] = None
    """Matches the cluster's name."""
    resource: Annotated[MatchFilterIn | None, Matches("resource")] = None
    """Matches `resource`."""
    state: Annotated[MatchFilterIn | None, Matches("state", OneOf(ResourceMirrorState))] = None
    """Matches `state`."""


RESOURCE_MIRRORS = Kind(
    ResourceMirror,
    "resource mirror",
    "resourcemirrors",
    name_path="resource",
    key=(CLUSTER_NAME, "resource"),
    orders={"_id": "creationTime", "creationTime": "creationTime"},
    index_prefixes=((), ("rules",)),
    lookups=(("resource",),),
    visibility=Hidden.FROM_GUESTS,
)
