"""How a list's records will be shown, so that it reads no more of them than that takes."""

from typing import Protocol

from entities.base import Document

REVISION = "revision"
"""The stored counter that rises with every write to a record, status included."""


class RecordView(Protocol):
    is_warm: bool
    """Set by the reader: whether most records of the last page could be recalled."""

    @property
    def fields(self) -> frozenset[str]:
        """The top-level fields that `render` reads."""

    def recall(self, document: Document) -> object | None:
        """What `render` made of the record with this `_id` at this revision, if still known."""

    def render(self, document: Document) -> object:
        """What stands for the record in the page."""
