"""A receiver of events. Its record shows the mask; the values are in its sealed `Receiver`."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from entities.base import Model
from entities.events.event import Audience, AuditAction, AuditEntry
from entities.labels import selects
from entities.records.kind import Kind
from entities.records.record import MASK, SYSTEM
from entities.records.status import ReconciledRecord, Status
from entities.records.visibility import Hidden

MAX_WEBHOOKS = 20


class WebhookFormat(StrEnum):
    """`STANDARD` is the event as JSON, signed as Standard Webhooks specifies. `SLACK` is a message
    for one of Slack's incoming webhooks."""

    STANDARD = "STANDARD"
    SLACK = "SLACK"


class Receiver(Model):
    url: str = Field(repr=False)
    secret: str | None = Field(default=None, repr=False)


class WebhookSpec(Model):
    """Which events are sent, and where."""

    url: str = MASK
    """Always masked."""
    secret: str | None = None
    """Masked; null if deliveries are not signed."""
    format: WebhookFormat
    """The form of a delivery's body."""
    actions: list[AuditAction]
    """Events with one of these actions are sent."""
    kinds: list[str] | None = None
    """Only events of these kinds of record. Null for all."""
    cluster_selector: str | None = None
    """Leaves out the events of clusters that it does not select."""


class WebhookStatus(Status):
    """How sending goes."""

    retry_at: datetime | None = None
    """After a failure: until when its deliveries wait."""


class Webhook(ReconciledRecord):
    """Sends chosen events of the timeline to a URL."""

    spec: WebhookSpec
    """Which events are sent, and where."""
    status: WebhookStatus = Field(default_factory=WebhookStatus)
    """How sending goes."""

    def takes(self, event: AuditEntry, labels: Mapping[str, Mapping[str, str] | None]) -> bool:
        """`labels` are those of the clusters that exist, by name."""
        spec, cluster = self.spec, event.cluster_name
        # Reports of its own failures could only cause more of them.
        is_own_report = event.subject_id == self.id and event.created_by == SYSTEM
        if event.audience is Audience.OPERATORS or is_own_report:
            return False
        if event.action not in spec.actions:
            return False
        if spec.kinds and event.subject_kind not in spec.kinds:
            return False
        if spec.cluster_selector is None or cluster is None:
            return True
        return cluster in labels and selects(spec.cluster_selector, labels[cluster])


WEBHOOKS = Kind(Webhook, "webhook", "webhooks", visibility=Hidden.FROM_GUESTS)
