"""The queue of webhooks' deliveries.

The store writes a transaction's `Outbox` just before the commit. So no writer of events can forget
it, and an event and its deliveries are stored together or not at all.

A process remembers for a moment that an account has no webhook, so a busy one seldom pays a read. A
webhook's creation returns only after that moment, so no replica misses an event that follows it.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS
from entities.events.event import AuditEntry
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.timing import TIMING
from entities.webhooks.delivery import DELIVERIES, DeliveryState, WebhookDelivery, delivery_of
from entities.webhooks.webhook import WEBHOOKS, Webhook

if TYPE_CHECKING:
    from adapters.mongo.store import Store

_LABELS, _ACTIONS = "metadata.labels", "spec.actions"


class Outbox:
    """What one transaction has created that concerns webhooks."""

    def __init__(self, parent: "Outbox | None") -> None:
        self._none_at: dict[str, float] = parent._none_at if parent else {}
        """For each account: when the latest transaction began that found no webhook there."""
        self._began = time.monotonic()
        self._events = defaultdict[str, list[AuditEntry]](list)
        self._adds_webhook = False

    def note(self, created: Iterable[object]) -> None:
        for each in created:
            self._adds_webhook |= isinstance(each, Webhook)
            if isinstance(each, AuditEntry):
                self._events[each.account_name].append(each)

    async def write(self, tx: "Store") -> None:
        if self._adds_webhook:
            await tx.once_committed(lambda _: asyncio.sleep(TIMING.webhooks_absent))
        for account, events in self._events.items():
            age = time.monotonic() - self._none_at.get(account, -math.inf)
            if age < TIMING.webhooks_absent and not self._adds_webhook:
                continue
            found = await tx.records(WEBHOOKS, account).documents({}, [_ACTIONS])
            if not found:
                self._none_at[account] = self._began
            actions = {each.action for each in events}
            if ids := [it["_id"] for it in found if actions.intersection(value_at(it, _ACTIONS))]:
                await _queue(tx, account, events, ids)


async def _queue(tx: "Store", account: str, events: Sequence[AuditEntry], ids: list[str]) -> None:
    webhooks = await tx.records(WEBHOOKS, account).all({"_id": In(ids)})
    selects = any(each.spec.cluster_selector for each in webhooks)
    clusters = {each.cluster_name for each in events if selects and each.cluster_name}
    labels = await _labels(tx, account, clusters)
    # A cluster that this transaction removes is still there outside it.
    labels |= await _labels(tx.apart(), account, clusters - labels.keys())
    await tx.records(DELIVERIES, account).replace(
        [delivery_of(it, each) for each in events for it in webhooks if it.takes(each, labels)]
    )


async def first_in_queue(store: "Store", webhook: Webhook) -> WebhookDelivery | None:
    pending = {"webhookId": webhook.id, "state": DeliveryState.PENDING}
    first: list[Document] = [{"$sort": {"dueAt": 1, "_id": 1}}, {"$limit": 1}]
    found = await store.records(DELIVERIES, webhook.account_name).aggregate(pending, first)
    return WebhookDelivery.model_validate(found[0]) if found else None


async def _labels(
    store: "Store", account: str, clusters: Collection[str]
) -> dict[str, dict[str, str] | None]:
    if not clusters:
        return {}
    found = await store.records(CLUSTERS, account).documents({NAME: In(clusters)}, [NAME, _LABELS])
    return {value_at(each, NAME): value_at(each, _LABELS) for each in found}
