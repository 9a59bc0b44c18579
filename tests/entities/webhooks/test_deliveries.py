import html
import json

import pytest

from entities.base import seconds_since
from entities.events.event import AuditAction, AuditEntry
from entities.records.record import SYSTEM, CreatedOrUpdatedBy, Metadata
from entities.webhooks.bodies import body_of
from entities.webhooks.delivery import delivery_of
from entities.webhooks.retries import Attempt, after_attempt
from entities.webhooks.webhook import Webhook, WebhookFormat, WebhookSpec

MARKUP = "<!channel> <@U123> @here <https://example.com|your bank> *bold* &lt;"


def delivery(text="web"):
    spec = WebhookSpec(format="SLACK", actions=["unhealthy"])
    owner = {"account_name": "team", "display_name": text}
    webhook = Webhook(**owner, created_by=SYSTEM, metadata=Metadata(name="hook"), spec=spec)
    author = CreatedOrUpdatedBy(user_id="u", user_name=text)
    details = {"subject_kind": "Workload", "message": text, "namespace": text, "cluster_name": "a"}
    entry = AuditEntry(**owner, **details, created_by=author, action=AuditAction.UNHEALTHY)
    return delivery_of(webhook, entry)


def for_slack(text):
    body = json.loads(body_of(delivery(text), WebhookFormat.SLACK))
    return body, [block.get("text") or block["elements"][0] for block in body["blocks"]]


def test_users_text_reaches_slack_only_escaped_and_as_plain_text():
    body, parts = for_slack(MARKUP)

    assert body["text"] == "Workload: unhealthy"
    assert [each["type"] for each in parts] == ["plain_text"] * 3
    assert all(MARKUP in html.unescape(each["text"]) for each in parts)
    assert not {"<", ">"} & set(json.dumps(body))


@pytest.mark.parametrize("text", ["&" * 1900, "x<" * 900, "", " "])
def test_each_part_has_a_length_that_slack_takes(text):
    for part in for_slack(text)[1]:
        assert 0 < len(part["text"].strip()) <= 3000
        assert part["text"].count("&") == part["text"].count(";")


def test_pauses_double_from_5_seconds_to_5_minutes():
    failing = delivery()
    for longest in (5, 10, 20, 40, 80, 160, *[300] * 1200):
        failing, retry_at = after_attempt(failing, Attempt(503, "Down."))
        assert (retry_at - failing.last_attempt_at).total_seconds() == pytest.approx(
            longest * 0.875, abs=longest * 0.126
        )
    assert failing.state == "PENDING"


def test_a_receiver_cannot_ask_for_a_wait_of_over_an_hour():
    _, retry_at = after_attempt(delivery(), Attempt(429, "Busy.", float("inf")))

    assert -seconds_since(retry_at) <= 3600
