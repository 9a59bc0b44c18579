"""The envelope that every kind of record shares."""

import secrets
import time
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from entities.base import Id, Internal, Model, now
from entities.labels import Annotations, Labels
from entities.names import Line, Name

MASK = "********"
"""Shown in place of a secret. Sent back, it means "unchanged"."""
NONCE_BYTES = 12


class CreatedOrUpdatedBy(Model):
    """Who made a change."""

    user_id: str
    """Identifies the subject, whichever of its tokens it used."""
    user_name: str
    """A token's name, or `system` for what the server mirrored."""
    user_email: str = ""
    """Empty when the subject has none."""


SYSTEM = CreatedOrUpdatedBy(user_id="system", user_name="system")


class Sealed(Model):
    """A secret, encrypted under the key ring and bound to its record."""

    key_id: str
    data: bytes
    """A nonce, then the ciphertext."""
    origin: bytes | None = None
    """After resealing: the original nonce."""

    @property
    def identity(self) -> bytes:
        """Unchanged by a key rotation, and different for every newly sealed value."""
        return self.origin or self.data[:NONCE_BYTES]


class _Ids:
    """Ids that sort in the order they were made, even if the clock steps back."""

    latest = 0

    @classmethod
    def next(cls) -> Id:
        cls.latest = max(cls.latest + 1, time.time_ns())
        return Id(f"{cls.latest:016x}{secrets.token_hex(4)}")


new_id = _Ids.next


class Record(Model):
    id: Id = Field(default_factory=new_id)
    """Unique, and never reused for another record of the same name."""
    account_name: str
    """The account that the record belongs to."""
    display_name: str
    """The name to show to people."""
    created_by: CreatedOrUpdatedBy
    """Who created the record."""
    last_updated_by: CreatedOrUpdatedBy = Field(default_factory=lambda data: data["created_by"])
    """Who last changed the record."""
    creation_time: datetime = Field(default_factory=now)
    """When the record was created."""
    update_time: datetime = Field(default_factory=lambda data: data["creation_time"])
    """When the record was last changed. Changes of status do not count."""
    record_version: int = 1
    """Counts changes, other than those of status. Send it as `expectedVersion`."""
    marked_for_deletion: bool = False
    """True while the record waits for its deletion to finish."""
    sealed: Annotated[Sealed | None, Internal] = None

    def revised(self, author: CreatedOrUpdatedBy) -> Self:
        """The record as its next version."""
        return self.model_copy(
            update={
                "record_version": self.record_version + 1,
                "update_time": now(),
                "last_updated_by": author,
            }
        )


class Metadata(Model):
    """A record's name and labels, in Kubernetes' form."""

    name: str
    """The name, which never changes."""
    namespace: str | None = None
    """The Kubernetes namespace, for kinds that have one."""
    uid: str | None = None
    """The Kubernetes UID of a mirrored object."""
    labels: dict[str, str] | None = None
    """Keys and values that the `labels` filter selects by."""
    annotations: dict[str, str] | None = None
    """Free-form keys and values."""
    generation: int = 1
    """Rises with each change; 0 for mirrored objects that Kubernetes does not count."""
    creation_timestamp: datetime = Field(default_factory=now)
    """When the object was created."""
    deletion_timestamp: datetime | None = None
    """When its deletion was requested."""

    def relabelled(self, labels: dict[str, str] | None, annotations: dict[str, str] | None) -> Self:
        """With the maps that were given; an omitted one is kept."""
        given = {"labels": labels, "annotations": annotations}
        return self.model_copy(update={k: v for k, v in given.items() if v is not None})


class MetadataIn(Model):
    """A record's name and labels."""

    name: Name
    """A lowercase DNS label of at most 63 characters."""
    namespace: Line | None = None
    """The Kubernetes namespace, for kinds that have one."""
    labels: Labels | None = None
    """Replaces the labels; they follow Kubernetes' rules."""
    annotations: Annotations | None = None
    """Replaces the annotations."""

    def metadata(self) -> Metadata:
        return Metadata(**self.model_dump(by_alias=False))


class NamedRecord(Record):
    """A record that callers create with `metadata`."""

    metadata: Metadata
    """The name and labels."""

    def revised(self, author: CreatedOrUpdatedBy) -> Self:
        record = super().revised(author)
        record.metadata = self.metadata.model_copy(update={"generation": record.record_version})
        if record.marked_for_deletion and record.metadata.deletion_timestamp is None:
            record.metadata.deletion_timestamp = record.update_time
        return record
