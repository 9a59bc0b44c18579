"""One event on its way to one webhook."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Id, Internal, now
from entities.events.event import AuditEntry, Event, as_event
from entities.records.kind import Kind
from entities.records.record import CreatedOrUpdatedBy, Record
from entities.records.search import Matches, MatchFilterIn, OneOf, Search
from entities.records.visibility import Hidden
from entities.webhooks.webhook import Webhook

RETRIED_FOR = timedelta(days=3)
KEPT_FOR = timedelta(days=7)


class DeliveryState(StrEnum):
    """`PENDING` is also between attempts. `FAILED` is not tried again unless it is resent."""

    PENDING = "PENDING"
    DELIVERED = "DELIVERED"
    FAILED = "FAILED"


class WebhookDelivery(Record):
    """One event for one webhook. Its `id` is the `webhook-id` header of every attempt, and its
    `displayName` is the body's `type`."""

    webhook_id: Id
    """The webhook's id."""
    webhook_name: str
    """The webhook's name."""
    event: Event | None = None
    """What is sent; null for a test."""
    state: DeliveryState = DeliveryState.PENDING
    """Whether the receiver has taken it."""
    queued_at: datetime = Field(default_factory=now)
    """When it was made or last resent. It is tried for 3 days from then, and kept for 7."""
    attempts: int = 0
    """How many have ended since then."""
    last_attempt_at: datetime | None = None
    """When the last one ended."""
    response_status: int | None = None
    """Its HTTP status; null if there was no answer."""
    error: str | None = None
    """Why it failed."""
    due_at: Annotated[datetime | None, Internal] = None
    """Its place in the queue. None is first, and does not wait for the webhook's `retry_at`."""


def delivery_of(webhook: Webhook, entry: AuditEntry) -> WebhookDelivery:
    delivery = _delivery(webhook, f"{entry.subject_kind}.{entry.action}", entry.created_by)
    delivery.event = Event.model_validate(as_event(entry.document()))
    delivery.due_at = delivery.creation_time
    return delivery


def trial_delivery(webhook: Webhook, author: CreatedOrUpdatedBy) -> WebhookDelivery:
    return _delivery(webhook, "Webhook.test", author)


def _delivery(webhook: Webhook, type_: str, author: CreatedOrUpdatedBy) -> WebhookDelivery:
    return WebhookDelivery(
        account_name=webhook.account_name,
        display_name=type_,
        created_by=author,
        webhook_id=webhook.id,
        webhook_name=webhook.metadata.name,
    )


class SearchWebhookDeliveries(Search):
    """Filters for deliveries; all must match."""

    state: Annotated[MatchFilterIn | None, Matches("state", OneOf(DeliveryState))] = None
    """Matches the state."""


DELIVERIES = Kind(
    WebhookDelivery,
    "delivery",
    "webhook_deliveries",
    name_path="webhookName",
    key=(),
    orders={"_id": "_id", "creationTime": "_id"},
    index_prefixes=(("webhookId",), ("webhookId", "state")),
    lookups=(("webhookId", "state", "dueAt", "_id"), ("queuedAt",)),
    visibility=Hidden.FROM_GUESTS,
)
