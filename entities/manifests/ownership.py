"""Which sets list a record, and which of its fields each of them wrote.

A field is stored with a digest of the value that it had after the apply. Whoever changes the
value, by whatever means, thereby ends that ownership, so no mutation needs to know about sets.
"""

from typing import TypeAlias

from pydantic import Field

from entities.base import Model
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden

NO_SET = ""
"""The owner of what applies without a set wrote."""

Owners: TypeAlias = dict[str, dict[str, str]]
"""By set and path, the digest of a value."""


class OwnedFields(Model):
    """Sealed, because a bare digest would let a dump's reader test guesses at values."""

    owners: Owners = Field(repr=False)


class Ownership(Record):
    """Of one applied record, and deleted with it. Its sealed part is an `OwnedFields`."""

    record_id: str
    record_kind: str
    sets: list[str]
    cluster_name: str | None = None
    cluster_id: str | None = None


OWNERSHIPS = Kind(
    Ownership,
    "ownership",
    "ownerships",
    key=("recordId",),
    orders={},
    lookups=(("sets",), ("clusterName", "clusterId")),
    visibility=Hidden.FROM_GUESTS,
)
