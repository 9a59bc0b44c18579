"""The queue of webhooks' deliveries.

The store calls `queue_deliveries` as a transaction with new events is about to commit. So no writer
of events can forget it, and an event and its deliveries are stored together or not at all.
"""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS
from entities.events.event import AuditEntry
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.webhooks.delivery import DELIVERIES, DeliveryState, WebhookDelivery, delivery_of
from entities.webhooks.webhook import WEBHOOKS, Webhook

if TYPE_CHECKING:
    from adapters.mongo.store import Store

_LABELS = "metadata.labels"


async def queue_deliveries(tx: "Store", events: Sequence[AuditEntry]) -> None:
    """Unless a webhook has one of their actions, this is one read for each account."""
    for account in {each.account_name for each in events}:
        own = [each for each in events if each.account_name == account]
        chosen = {"spec.actions": In({each.action for each in own})}
        if webhooks := await tx.records(WEBHOOKS, account).all(chosen):
            selects = any(each.spec.cluster_selector for each in webhooks)
            clusters = {each.cluster_name for each in own if selects and each.cluster_name}
            labels = await _labels(tx, account, clusters)
            # A cluster that this transaction removes is still there outside it.
            labels |= await _labels(tx.apart(), account, clusters - labels.keys())
            await tx.records(DELIVERIES, account).replace(
                [delivery_of(it, each) for each in own for it in webhooks if it.takes(each, labels)]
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
