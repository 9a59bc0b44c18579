"""Making the timeline's entry about a record of any kind."""

from typing import Any

from entities.access.accounts import TOKENS
from entities.access.cut_offs import CUT_OFFS
from entities.access.grants import GRANTS
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS
from entities.events.event import CLUSTER_KIND, Audience, AuditAction, AuditEntry
from entities.plugins.installation import INSTALLATIONS
from entities.records.kind import Kind
from entities.records.record import CreatedOrUpdatedBy
from entities.records.visibility import InCluster
from entities.registry import RecordKind


def is_public(kind: Kind[Any]) -> bool:
    """Whether viewers can read the kind's records, so that an entry may quote them."""
    return kind is INSTALLATIONS or RecordKind.covering(kind) is not None


def entry_about(
    kind: Kind[Any],
    subject: Document,
    actor: CreatedOrUpdatedBy,
    action: AuditAction,
    **details: Any,
) -> AuditEntry:
    return AuditEntry(
        account_name=subject["accountName"],
        display_name=value_at(subject, kind.name_path),
        created_by=actor,
        action=action,
        subject_kind=CLUSTER_KIND if kind.collection == CLUSTERS.collection else kind.name,
        subject_id=subject.get("id"),
        subject_version=subject.get("recordVersion"),
        cluster_name=subject.get("clusterName"),
        namespace=_namespace(kind, subject),
        audience=_audience(kind, subject),
        **details,
    )


def _namespace(kind: Kind[Any], subject: Document) -> str | None:
    path = kind.visibility.namespace if isinstance(kind.visibility, InCluster) else None
    return value_at(subject, path) if path else None


def _audience(kind: Kind[Any], subject: Document) -> Audience | None:
    """Those who can list a token, a grant or a cut-off can read its events."""
    if kind in (GRANTS, CUT_OFFS):
        return Audience.ADMINS
    if kind is not TOKENS:
        return None
    return Audience.OPERATORS if subject["isOperator"] else Audience.ADMINS
