"""Creating, changing and deleting webhooks."""

from contextlib import suppress
from urllib.parse import urlsplit

from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.egress import EgressPolicy
from entities.errors import BadInput, LimitExceeded
from entities.events.event import CLUSTER_KIND
from entities.events.search import EVENT_KINDS
from entities.records.kind import NAME
from entities.records.record import MASK
from entities.records.search import OneOf
from entities.registry import RecordKind
from entities.webhooks.inputs import WebhookIn, WebhookSpecIn
from entities.webhooks.webhook import (
    MAX_WEBHOOKS,
    WEBHOOKS,
    Receiver,
    Webhook,
    WebhookFormat,
    WebhookSpec,
)
from services.records import records
from services.records.kinds import KindService, Write

_SLACK_HOST = "hooks.slack.com"
_DEFAULTS = WebhookSpec(format=WebhookFormat.STANDARD, actions=[])


async def create_webhook(
    store: Store, keys: KeyRing, egress: EgressPolicy, caller: Caller, wanted: WebhookIn
) -> Document:
    caller.require(Action.MANAGE_WEBHOOKS)
    receiver = _receiver(egress, wanted.spec, None)
    webhook = Webhook(
        **records.envelope(caller, wanted.display_name, wanted.metadata),
        spec=_spec(wanted.spec, receiver, _DEFAULTS),
    )
    webhook.sealed = keys.seal(webhook, receiver)

    async def create(tx: Store) -> Document:
        await take_lock(tx, f"webhooks/{caller.account}")
        existing = await tx.records(WEBHOOKS, caller.whole_account).documents({}, ["_id"])
        if len(existing) >= MAX_WEBHOOKS:
            raise LimitExceeded(f"An account may have {MAX_WEBHOOKS} webhooks. Delete one first.")
        return await records.create(tx, caller, WEBHOOKS, webhook)

    return await store.transaction(create)


async def update_webhook(
    store: Store,
    keys: KeyRing,
    egress: EgressPolicy,
    caller: Caller,
    wanted: WebhookIn,
    expected_version: int | None,
) -> Document:
    caller.require(Action.MANAGE_WEBHOOKS)

    async def update(tx: Store) -> Document:
        key, metadata = {NAME: wanted.metadata.name}, wanted.metadata
        before = await records.load_for_update(tx, caller, WEBHOOKS, key, expected_version)
        stored = None
        with suppress(BrokenSeal):
            stored = keys.open(before, Receiver)
        receiver = _receiver(egress, wanted.spec, stored)
        after = before.model_copy(update={"display_name": wanted.display_name})
        after.metadata = before.metadata.relabelled(metadata.labels, metadata.annotations)
        after.spec = _spec(wanted.spec, receiver, before.spec)
        if receiver != stored:
            after.sealed = keys.seal(after, receiver)
        return await records.update(tx, caller, WEBHOOKS, before, after)

    return await store.transaction(update)


async def delete_webhook(store: Store, caller: Caller, name: str) -> bool:
    """Its deliveries stay until they expire, and nothing sends or lists them."""
    caller.require(Action.MANAGE_WEBHOOKS)

    async def delete(tx: Store) -> None:
        if webhook := await tx.records(WEBHOOKS, caller.scope).get({NAME: name}):
            await records.remove(tx, caller, WEBHOOKS, webhook)

    await store.transaction(delete)
    return True


def _receiver(egress: EgressPolicy, wanted: WebhookSpecIn, stored: Receiver | None) -> Receiver:
    url, secret = (None if each == MASK else each for each in (wanted.url, wanted.secret))
    if url and (refusal := egress.host_refusal(urlsplit(url).hostname or "")):
        raise BadInput.at("webhook.spec.url", refusal)
    if stored:
        return Receiver(url=url or stored.url, secret=secret or stored.secret)
    if url is None:
        raise BadInput.at("webhook.spec.url", "is required, as there is no stored one to keep")
    return Receiver(url=url, secret=secret)


def _spec(wanted: WebhookSpecIn, receiver: Receiver, before: WebhookSpec) -> WebhookSpec:
    is_slack = urlsplit(receiver.url).hostname == _SLACK_HOST
    form = wanted.format or (WebhookFormat.SLACK if is_slack else before.format)
    if form is WebhookFormat.STANDARD and receiver.secret is None:
        raise BadInput.at(
            "webhook.spec.secret",
            "is required for the format STANDARD; make one with "
            "`echo whsec_$(openssl rand -base64 32)`",
        )
    for at, kind in enumerate(wanted.kinds or ()):
        if fault := OneOf(EVENT_KINDS).fault(kind):
            raise BadInput.at(f"webhook.spec.kinds.{at}", fault)
    given = before.kinds if wanted.kinds is None else wanted.kinds
    selector = (
        before.cluster_selector if wanted.cluster_selector is None else wanted.cluster_selector
    )
    kinds = (CLUSTER_KIND if it == RecordKind.BYOK_CLUSTER else it for it in given or ())
    return WebhookSpec(
        secret=receiver.secret and MASK,
        format=form,
        actions=list(dict.fromkeys(wanted.actions)),
        kinds=list(dict.fromkeys(kinds)) or None,
        cluster_selector=(selector or "").strip() or None,
    )


def _parts(write: Write) -> tuple[Store, KeyRing, EgressPolicy, Caller, WebhookIn]:
    backend = write.backend
    return backend.store, backend.keys, backend.connector.egress, write.caller, write.wanted


SERVICE = KindService(
    RecordKind.WEBHOOK,
    create=lambda it: create_webhook(*_parts(it)),
    update=lambda it, _: update_webhook(*_parts(it), None),
    delete=lambda it: delete_webhook(it.backend.store, it.caller, it.name),
)
