"""Listing, testing and resending deliveries. They quote events that only admins may read."""

from dataclasses import replace

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.errors import Conflict
from entities.events.event import AuditAction
from entities.records.conditions import Below, In
from entities.records.kind import NAME
from entities.webhooks.delivery import DELIVERIES, KEPT_FOR, DeliveryState, trial_delivery
from entities.webhooks.webhook import WEBHOOKS
from services.events.timeline import newest_first
from services.records import listing, records
from services.records.listing import ListRequest

MAX_RESENT = 5000
_PENDING = {"state": DeliveryState.PENDING}
_RESTORED = "It was pending in a restored backup, so it may have been sent already."


async def list_deliveries(
    store: Store, caller: Caller, name: str, request: ListRequest
) -> Document:
    caller.require(Action.MANAGE_WEBHOOKS)
    webhook = await records.get(store, caller, WEBHOOKS, {NAME: name})
    request = replace(request, pagination=newest_first(request.pagination))
    return await listing.page(store, caller, DELIVERIES, request, {"webhookId": webhook["id"]})


async def send_test(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.MANAGE_WEBHOOKS)

    async def queue(tx: Store) -> Document:
        webhook = await records.load(tx, caller, WEBHOOKS, {NAME: name})
        delivery = trial_delivery(webhook, caller.author)
        await tx.records(DELIVERIES, caller.scope).insert(delivery)
        return delivery.document()

    return await store.transaction(queue)


async def resend(store: Store, caller: Caller, name: str, delivery_id: str | None) -> int:
    """One delivery, or else those that have failed. Returns how many were queued."""
    caller.require(Action.MANAGE_WEBHOOKS)

    async def queue(tx: Store) -> int:
        webhook = await records.get(tx, caller, WEBHOOKS, {NAME: name})
        stored = tx.records(DELIVERIES, caller.scope)
        which = {"_id": delivery_id} if delivery_id is not None else {"state": DeliveryState.FAILED}
        fields = ("state", "recordVersion")
        found = await stored.documents({"webhookId": webhook["id"], **which}, fields, MAX_RESENT)
        if not found:
            if delivery_id is not None:
                raise records.missing(DELIVERIES, caller.account, which)
            return 0
        first = min(found, key=lambda each: each["_id"])
        if first["state"] == DeliveryState.PENDING:
            raise Conflict(
                "That delivery is still being tried. A test that succeeds ends its wait."
            )
        again = _PENDING | {"queuedAt": now(), "dueAt": now(), "attempts": 0}
        await stored.set_all({"_id": In([each["_id"] for each in found])}, again)
        # A new version wakes the webhook's reconciler, which tries this one at once.
        urgent = {"dueAt": None, "recordVersion": first["recordVersion"] + 1}
        await stored.set({"_id": first["_id"]}, urgent)
        message = f"Deliveries queued again: {len(found)}."
        await records.audit(tx, caller, AuditAction.RETRY, WEBHOOKS, webhook, message=message)
        return len(found)

    return await store.transaction(queue)


async def remove_old_deliveries(store: Store, account: str) -> None:
    await store.records(DELIVERIES, account).delete({"queuedAt": Below(now() - KEPT_FOR)})


async def fail_restored_deliveries(store: Store) -> None:
    """After a restore, only `resend` sends them."""
    for webhook in await store.across_accounts(WEBHOOKS, {}, ("accountName",)):
        await store.records(DELIVERIES, webhook["accountName"]).set_all(
            _PENDING | {"webhookId": webhook["_id"]},
            {"state": DeliveryState.FAILED, "error": _RESTORED},
        )
