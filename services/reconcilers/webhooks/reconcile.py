"""Each run makes one attempt, so it has the webhook's latest URL and secret.

Every webhook has its own worker, so a receiver that hangs delays no other. A result is stored after
the answer: if the server dies in between, the delivery is repeated under the same id.
"""

from datetime import datetime
from functools import partial

from adapters.keys.ring import BrokenSeal
from adapters.mongo.deliveries import first_in_queue
from adapters.mongo.store import Store
from adapters.webhooks import post
from entities.base import now, seconds_since
from entities.records.conditions import Above, Below
from entities.records.kind import NAME
from entities.records.status import CheckMeta
from entities.timing import TIMING
from entities.webhooks.bodies import body_of
from entities.webhooks.delivery import DELIVERIES, RETRIED_FOR, DeliveryState, WebhookDelivery
from entities.webhooks.retries import Attempt, after_attempt
from entities.webhooks.signature import headers_for
from entities.webhooks.webhook import WEBHOOKS, Receiver, Webhook
from services.backend import Backend
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, failed, passed

_CHECK = CheckMeta(name="sending", title="Send events")
_TOLERATED_FAILURES = 2


def webhook_reconciler(backend: Backend) -> Reconciler[Webhook]:
    run = partial(_send_next, backend)
    return Reconciler(WEBHOOKS, run, interruptible=False, follows={DELIVERIES: NAME})


async def _send_next(backend: Backend, job: Job[Webhook]) -> float | None:
    webhook, steps = job.record, Steps(job.record, [_CHECK])
    if webhook.status.checks[_CHECK.name].generation != webhook.record_version:
        # The change may have mended it.
        await _end_pauses(backend.store, webhook)
        webhook.status.retry_at = None
        steps.report(_CHECK.name, passed())
        await job.publish()
    if (delivery := await first_in_queue(backend.store, webhook)) is None:
        return None
    if (wait := _seconds_until_due(webhook, delivery)) > 0:
        return min(wait, TIMING.wall_clock_poll)
    attempt = await _attempt(backend, webhook, delivery)
    after, retry_at = after_attempt(delivery, attempt)
    await job.write(lambda tx: tx.records(DELIVERIES, after.account_name).save(delivery, after))
    if attempt.error is None:
        if delivery.event is None:
            await _end_pauses(backend.store, webhook)
        webhook.status.retry_at = None
        steps.report(_CHECK.name, passed())
    elif delivery.event:
        webhook.status.retry_at = retry_at
        has_given_up = after.state is DeliveryState.FAILED
        if has_given_up or after.attempts > _TOLERATED_FAILURES:
            steps.report(_CHECK.name, failed(attempt.error, "DELIVERY"))
        if has_given_up and attempt.holds_queue:
            await _give_up_overdue(backend.store, webhook, attempt.error)
    await job.publish()
    return 0


def _seconds_until_due(webhook: Webhook, delivery: WebhookDelivery) -> float:
    if delivery.due_at is None:
        return 0
    times: list[datetime | None] = [delivery.due_at, webhook.status.retry_at]
    return -seconds_since(max(filter(None, times)))


async def _attempt(backend: Backend, webhook: Webhook, delivery: WebhookDelivery) -> Attempt:
    try:
        receiver = backend.keys.open(webhook, Receiver)
    except BrokenSeal:
        return Attempt(error="The key ring does not open its URL. Give the URL and secret again.")
    assert receiver
    body = body_of(delivery, webhook.spec.format)
    headers = headers_for(delivery.id, now(), body, receiver.secret)
    return await post(backend.connector.egress, receiver.url, headers, body)


async def _end_pauses(store: Store, webhook: Webhook) -> None:
    """Those that were moved to the back come first again, in their order."""
    tried = {"webhookId": webhook.id, "state": DeliveryState.PENDING, "attempts": Above(0)}
    deliveries = store.records(DELIVERIES, webhook.account_name)
    await deliveries.set_all(tried, {"dueAt": webhook.creation_time})


async def _give_up_overdue(store: Store, webhook: Webhook, error: str) -> None:
    """Those that waited behind the one that failed, and so had no attempt of their own."""
    pending = {"webhookId": webhook.id, "state": DeliveryState.PENDING}
    await store.records(DELIVERIES, webhook.account_name).set_all(
        pending | {"queuedAt": Below(now() - RETRIED_FOR)},
        {"state": DeliveryState.FAILED, "error": error},
    )
