"""What the timeline has said of states that no write marks: problems, and coming expiries."""

from entities.base import Document, Id
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden


class Notice(Record):
    """It is stored with its event, and removed when the state is over. `displayName` identifies
    the state, so that none is reported twice."""

    action: str
    """That of its event."""
    cluster_id: Id | None = None
    problem: Document | None = None
    """The `Finding` that was reported."""


NOTICES = Kind(
    Notice,
    "notice",
    "notices",
    name_path="displayName",
    key=("action", "displayName"),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)
