"""The audit trail: who changed what. It names fields and never holds their values."""

from enum import StrEnum

from pydantic import Field

from entities.cloud import CloudResource
from entities.kind import Kind
from entities.record import Record


class AuditAction(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    RETRY = "retry"
    FORGET = "forget"
    ISSUE_KUBECONFIG = "issue_kubeconfig"
    READ_CREDENTIAL = "read_credential"
    ISSUE_CREDENTIAL = "issue_credential"
    ROTATE = "rotate"


class AuditEntry(Record):
    """`createdBy` did it at `creationTime`; `displayName` is the subject's name."""

    action: AuditAction
    subject_kind: str
    subject_id: str | None = None
    cluster_name: str | None = None
    changed_fields: list[str] = Field(default_factory=list)
    request_id: str = ""
    leftovers: list[CloudResource] | None = None
    """What a forced deletion left in the clouds."""


AUDIT = Kind(
    AuditEntry,
    "audit entry",
    "audit",
    name_path="displayName",
    key=(),
    orders={"_id": "_id"},
    scopes=((), ("subjectId",)),
)
