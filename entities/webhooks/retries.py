"""What follows from an attempt.

Most failures are the receiver's, so the whole queue waits and keeps its order. An answer that may
be about the one delivery moves that to the back, so that it cannot hold up the others for days.
"""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta

from entities.base import now
from entities.timing import TIMING
from entities.webhooks.delivery import RETRIED_FOR, DeliveryState, WebhookDelivery

_MAY_BE_ABOUT_THE_BODY = (400, 409, 413, 422, 500)
_GONE = 410
_LONGEST_RETRY_AFTER = 3600
_MOST_DOUBLINGS = 20


@dataclass(frozen=True)
class Attempt:
    status: int | None = None
    error: str | None = None
    """None for a success. Viewers read it, so it holds nothing of the URL or of the answer."""
    retry_after: float = 0

    @property
    def holds_queue(self) -> bool:
        return self.error is not None and self.status not in (*_MAY_BE_ABOUT_THE_BODY, _GONE)


def after_attempt(delivery: WebhookDelivery, attempt: Attempt) -> tuple[WebhookDelivery, datetime]:
    """The delivery as it now is, and until when a failure makes the webhook's others wait."""
    moment, after = now(), delivery.model_copy()
    after.attempts, after.last_attempt_at = delivery.attempts + 1, moment
    after.response_status, after.error = attempt.status, attempt.error
    pause = TIMING.webhook_first_retry * 2 ** min(delivery.attempts, _MOST_DOUBLINGS)
    pause = min(pause, TIMING.webhook_longest_retry) * random.uniform(0.75, 1)
    pause = max(pause, min(attempt.retry_after, _LONGEST_RETRY_AFTER))
    retry_at = moment + timedelta(seconds=pause)
    is_last = attempt.status == _GONE or moment - delivery.queued_at >= RETRIED_FOR
    if attempt.error is None:
        after.state = DeliveryState.DELIVERED
    elif is_last or delivery.event is None:
        after.state = DeliveryState.FAILED
    if attempt.holds_queue:
        after.due_at = delivery.due_at or delivery.queued_at
        return after, retry_at
    after.due_at = retry_at
    return after, moment + timedelta(seconds=TIMING.webhook_after_refusal)
