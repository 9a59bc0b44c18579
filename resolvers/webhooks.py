"""Webhooks and their deliveries."""

from typing import Annotated

from entities.base import Document, Id
from entities.names import Line
from entities.records.kind import NAME
from entities.records.paging import CursorPaginationIn
from entities.webhooks.delivery import SearchWebhookDeliveries, WebhookDelivery
from entities.webhooks.inputs import SearchWebhooks, WebhookIn
from entities.webhooks.webhook import WEBHOOKS, Webhook
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.records import listing, records
from services.webhooks import changes, deliveries

fields = Fields()

_Name = Annotated[Line, about("The webhook's name.")]
_Webhook = Annotated[WebhookIn, about("The webhook.")]
_NewestFirst = Annotated[CursorPaginationIn | None, about("Which page; the newest 10 by default.")]


@fields.query("infra_listWebhooks", connection(Webhook) | None)
async def list_webhooks(
    call: Call, search: Filters[SearchWebhooks] = None, pagination: Pagination = None
) -> Document:
    """The account's webhooks, with their URLs and secrets masked."""
    request = list_request(call, search, pagination)
    return await listing.page(call.store, call.caller, WEBHOOKS, request)


@fields.query("infra_getWebhook", Webhook | None)
async def get_webhook(call: Call, name: _Name) -> Document:
    """One webhook, with its URL and secret masked."""
    return await records.get(call.store, call.caller, WEBHOOKS, {NAME: name})


@fields.mutation("infra_createWebhook", Webhook | None)
async def create_webhook(call: Call, webhook: _Webhook) -> Document:
    """Send chosen events to a URL from now on. For admins."""
    keys, egress = call.backend.keys, call.backend.connector.egress
    return await changes.create_webhook(call.store, keys, egress, call.caller, webhook)


@fields.mutation("infra_updateWebhook", Webhook | None)
async def update_webhook(
    call: Call, webhook: _Webhook, expected_version: ExpectedVersion = None
) -> Document:
    """Change a webhook. Pending deliveries go to its new URL, at once. For admins."""
    keys, egress = call.backend.keys, call.backend.connector.egress
    return await changes.update_webhook(
        call.store, keys, egress, call.caller, webhook, expected_version
    )


@fields.mutation("infra_deleteWebhook", bool)
async def delete_webhook(call: Call, name: _Name) -> bool:
    """Delete a webhook. Its pending deliveries are not sent. For admins."""
    return await changes.delete_webhook(call.store, call.caller, name)


@fields.query("infra_listWebhookDeliveries", connection(WebhookDelivery) | None)
async def list_deliveries(
    call: Call,
    name: _Name,
    search: Filters[SearchWebhookDeliveries] = None,
    pagination: _NewestFirst = None,
) -> Document:
    """A webhook's deliveries of the last 7 days. For admins."""
    request = list_request(call, search, pagination)
    return await deliveries.list_deliveries(call.store, call.caller, name, request)


@fields.mutation("infra_testWebhook", WebhookDelivery | None)
async def send_test(call: Call, name: _Name) -> Document:
    """Queue a test ahead of all else. It is tried once; `node` shows the result. For admins."""
    return await deliveries.send_test(call.store, call.caller, name)


@fields.mutation("infra_resendWebhookDeliveries", int | None)
async def resend(
    call: Call,
    name: _Name,
    delivery_id: Annotated[
        Id | None, about("One delivery. Without it, up to 5,000 that have failed.")
    ] = None,
) -> int:
    """Queue deliveries again, under the ids that they have. Returns how many. For admins."""
    return await deliveries.resend(call.store, call.caller, name, delivery_id)
