"""The body of a delivery, in each format."""

import html
import re

import orjson

from entities.base import Document
from entities.events.event import CLUSTER_KIND, Event
from entities.problems.trouble import iso
from entities.webhooks.delivery import WebhookDelivery
from entities.webhooks.webhook import WebhookFormat

_SLACK_TEXT_LIMIT = 3000


def body_of(delivery: WebhookDelivery, form: WebhookFormat) -> bytes:
    body = _for_slack(delivery) if form is WebhookFormat.SLACK else _standard(delivery)
    return orjson.dumps(body, option=orjson.OPT_UTC_Z)


def _standard(delivery: WebhookDelivery) -> Document:
    event = delivery.event
    about_test = {"accountName": delivery.account_name, "name": delivery.webhook_name}
    return {
        "type": delivery.display_name,
        "timestamp": event.time if event else delivery.creation_time,
        "data": event.model_dump() if event else about_test,
    }


def _for_slack(delivery: WebhookDelivery) -> Document:
    """Users' text goes only into `plain_text`, of which Slack makes no mention, link or style.
    Slack does parse `text`, which notifications show, so that has only the server's words."""
    event = delivery.event
    if event is None:
        summary = "A test from fleetgraph"
        parts = [f"This is a test of the webhook {delivery.webhook_name}."]
    else:
        summary = f"{event.kind}: {_action(event)}"
        parts = [_headline(event), event.message or ", ".join(it.path for it in event.changes)]
    time = iso(event.time if event else delivery.creation_time)
    origin = f"{time}, account {delivery.account_name}, by {delivery.created_by.user_name}"
    sections = [{"type": "section", "text": _plain_text(each)} for each in parts if each.strip()]
    return {
        "text": summary,
        "blocks": [*sections, {"type": "context", "elements": [_plain_text(origin)]}],
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _action(event: Event) -> str:
    return event.action.replace("_", " ")


def _headline(event: Event) -> str:
    name = f"{event.namespace}/{event.name}" if event.namespace else event.name
    is_in_cluster = event.cluster_name and event.kind != CLUSTER_KIND
    place = f" in cluster {event.cluster_name}" if is_in_cluster else ""
    return f"{event.kind} {name}{place}: {_action(event)}"


def _plain_text(text: str) -> Document:
    escaped = html.escape(text, quote=False)
    if len(escaped) > _SLACK_TEXT_LIMIT:
        escaped = re.sub(r"&\w*$", "", escaped[: _SLACK_TEXT_LIMIT - 1]) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}
