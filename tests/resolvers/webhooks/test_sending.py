"""The reconciler, against receivers on loopback."""

import base64
import json
from datetime import datetime, timedelta

import pytest
import standardwebhooks

from entities.base import now, seconds_since
from entities.webhooks.delivery import DELIVERIES
from tests.support.api import webhooks as w
from tests.support.api.events import timeline
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.operations import attach, detach_all
from tests.support.components.canned_http import Answer, canned
from tests.support.components.control_plane import ControlPlane
from tests.support.problems import unhealthy
from tests.support.reconciler_runs import then_reconciled
from tests.support.restores import Restored
from tests.support.seeding import volume
from tests.support.waiting import eventually, free_port


@pytest.fixture
async def api(live_api, timing):
    timing(**w.QUICK)
    yield live_api
    for each in await live_api.nodes("{ infra_listWebhooks { edges { node { displayName } } } }"):
        await live_api.call(w.DELETE, name=each["displayName"])


@pytest.fixture
def receiver():
    with w.receiving() as it:
        yield it


@pytest.fixture
async def control_plane(tmp_path):
    """Without other tests' problems, and without controllers that would reset a status."""
    async with ControlPlane(tmp_path, controllers=False) as plane:
        yield plane


def tried(times):
    return lambda found: found[0]["attempts"] >= times


async def test_an_event_arrives_signed_and_as_the_timeline_shows_it(api, receiver):
    await w.create_webhook(api, receiver.url)
    await w.make_events(api, "ci")
    (delivery,) = await w.settled(api)

    (event,), (body,) = await timeline(api, name="ci"), receiver.bodies()
    assert (body["type"], body["data"]["accountName"]) == ("Token.create", api.account)
    assert datetime.fromisoformat(body["timestamp"]) == datetime.fromisoformat(event["time"])
    for field in ("id", "action", "kind", "name", "recordId", "clusterName", "changes"):
        assert body["data"][field] == event[field]
    assert w.ids_of(receiver.requests) == [delivery["id"]]
    assert receiver.requests[0].target == "/services/marker-secret?key=a%2Fb"
    assert (delivery["state"], delivery["responseStatus"]) == ("DELIVERED", 204)
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        receiver.bodies("whsec_" + base64.b64encode(b"x" * 32).decode())


async def test_a_receiver_that_was_down_gets_every_event_in_order(api):
    port, names = free_port(), [f"t{n}" for n in range(8)]
    await w.create_webhook(api, f"http://127.0.0.1:{port}/marker-secret")
    await w.make_events(api, *names)

    async def problems():
        return (await unhealthy(api))["items"]

    (problem,) = await eventually(problems)
    assert (problem["kind"], problem["reason"]) == (
        "Webhook",
        "The receiver cannot be reached: Connection refused.",
    )
    assert [each["attempts"] for each in await w.deliveries(api)][1:] == [0] * 7
    with w.receiving(port=port) as receiver:
        assert w.states(await w.settled(api)) == ["DELIVERED"] * 8

    assert receiver.names == names
    assert await problems() == []


async def test_a_delivery_that_is_refused_does_not_hold_up_the_others(api, receiver):
    receiver.answer = lambda body: Answer(500 if body["data"]["name"] == "poison" else 200)
    await w.create_webhook(api, receiver.url)
    await w.make_events(api, "poison", "a", "b")

    await w.deliveries_when(api, lambda it: w.states(it) == ["PENDING", "DELIVERED", "DELIVERED"])
    receiver.answers(200)
    poison, *_ = await w.settled(api)
    assert receiver.names == ["a", "b", "poison"]
    assert w.ids_of(receiver.requests).count(poison["id"]) == poison["attempts"] > 1


async def test_a_receiver_that_hangs_delays_no_other(api, receiver, timing):
    timing(webhook_timeout=600)
    with canned(None) as (url, held):
        await w.create_webhook(api, url, "hanging")
        await w.create_webhook(api, receiver.url)
        await w.make_events(api, "a")
        await eventually(lambda: held)
        await w.make_events(api, "b")
        await w.settled(api)

        assert receiver.names == ["a", "b"]
        assert [each["attempts"] for each in await w.deliveries(api, "hanging")] == [0, 0]


async def test_retry_after_is_followed_until_a_test_succeeds(api, receiver):
    receiver.answers(429, **{"Retry-After": "1800"})
    webhook = await w.create_webhook(api, receiver.url)
    await w.make_events(api, "a")

    async def retry_at():
        return (await api.one(w.GET, name="hook"))["status"]["retryAt"]

    assert 1500 < -seconds_since(datetime.fromisoformat(await eventually(retry_at))) <= 1800
    receiver.answers(200)
    async with then_reconciled(webhook["id"]):
        await w.make_events(api, "b")
    assert len(receiver.requests) == 1

    await api.call(w.TEST, name="hook")
    await w.settled(api)
    assert receiver.names == ["hook", "a", "b"]
    assert receiver.bodies()[0]["type"] == "Webhook.test"


@pytest.mark.parametrize("status", [400, 503])
async def test_pending_deliveries_go_to_a_new_url_at_once(api, receiver, status):
    with canned(Answer(status, headers={"Retry-After": "1800"})) as (url, _):
        await w.create_webhook(api, url)
        await w.make_events(api, "a", "b")
        await w.deliveries_when(api, tried(1))
    await api.call(w.UPDATE, w=w.webhook_input(receiver.url, secret=None))
    await w.settled(api)

    assert receiver.names == ["a", "b"]


async def test_after_three_days_deliveries_fail_and_can_be_resent(api, receiver, live_backend):
    receiver.answers(503)
    await w.create_webhook(api, receiver.url)
    await w.make_events(api, "a", "b", "recent")
    for name, days in (("recent", 2.9), ("b", 3.1), ("a", 3.1)):
        then = {"queuedAt": now() - timedelta(days=days)}
        await live_backend.store.records(DELIVERIES, api.account).set({"event.name": name}, then)
    await w.deliveries_when(api, lambda it: w.states(it) == ["FAILED", "FAILED", "PENDING"])
    receiver.answers(200)
    a, b, recent = await w.settled(api)
    failed = {"state": {"matchType": "exact", "exact": "FAILED"}}
    assert await w.deliveries(api, search=failed) == [a, b]
    assert b["error"] == "The receiver answered HTTP 503."

    assert await api.one(w.RESEND, name="hook") == 2
    await w.settled(api)
    assert await api.one(w.RESEND, name="hook", id=recent["id"]) == 1
    await w.settled(api)
    assert w.ids_of(receiver.taken) == [each["id"] for each in (recent, a, b, recent)]
    assert await api.one(w.RESEND, name="hook") == 0
    assert len(await timeline(api, kind="Webhook", action="retry")) == 2


async def test_gone_is_final_and_a_webhook_is_not_told_of_its_own_failure(api, receiver):
    receiver.answers(410)
    chosen = {"actions": ["create", "check_failed"], "kinds": None}
    with w.receiving() as other:
        await w.create_webhook(api, other.url, "other", actions=["check_failed"], kinds=None)
        await w.create_webhook(api, receiver.url, **chosen)
        await w.settled(api, "other")

    assert other.names == ["hook"]
    assert [(it["state"], it["attempts"]) for it in await w.deliveries(api)] == [("FAILED", 1)]


async def test_a_test_is_tried_once(api, receiver):
    receiver.answers(503)
    await w.create_webhook(api, receiver.url)
    await api.call(w.TEST, name="hook")

    assert [(it["state"], it["attempts"]) for it in await w.settled(api)] == [("FAILED", 1)]


async def test_slack_gets_a_message(api, receiver):
    await w.create_webhook(api, receiver.url, format="SLACK", secret=None)
    await w.make_events(api, "ci")
    await w.settled(api)

    (request,) = receiver.taken
    assert request.headers["Content-Type"] == "application/json"
    assert json.loads(request.body)["blocks"][0]["text"]["text"] == "Token ci: create"


@pytest.mark.slow
async def test_a_clusters_problem_and_its_end_reach_the_receiver(
    live_backend, control_plane, receiver, timing
):
    timing(warning_sweep=0.2, unhealthy_after=0.1, recovered_after=0.1)
    await control_plane.apply(volume("failing"))

    async def set_phase(phase):
        status = json.dumps({"status": {"phase": phase}})
        await control_plane.kubectl("patch", "pv/failing", "--subresource=status", "-p", status)

    async with client_of(live_backend) as http:
        # A new account's reconciler starts with these timings.
        api = await Api(http, OPERATOR_TOKEN).new_account()
        chosen = {"actions": ["unhealthy", "recovered"], "kinds": ["PersistentVolume"]}
        await w.create_webhook(api, receiver.url, **chosen)
        await attach(api, "prod", control_plane.kubeconfig)
        for count, phase in enumerate(("Failed", "Available"), start=1):
            await set_phase(phase)
            await eventually(lambda count=count: len(receiver.taken) == count)
        await detach_all(api)

    assert [(each["type"], each["data"]["reason"]) for each in receiver.bodies()] == [
        ("PersistentVolume.unhealthy", "VOLUME_FAILED"),
        ("PersistentVolume.recovered", "VOLUME_FAILED"),
    ]


@pytest.mark.slow
async def test_a_restored_backup_sends_only_what_is_new_or_asked_for(mongo_url, tmp_path, receiver):
    async with recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as backend:
        async with client_of(backend) as http:
            api = Api(http, OPERATOR_TOKEN)
            await w.create_webhook(api, receiver.url)
            await w.make_events(api, "before")
        restored = Restored(mongo_url, tmp_path, backend.keys.path)
        await restored.take_backup(backend.store)
    await restored.restore()
    assert "New events go to its recorded URL" in await restored.command("resume", "--yes")

    async with restored.started() as (backend, api), reconciling(backend):
        await w.make_events(api, "after")
        assert w.states(await w.settled(api)) == ["FAILED", "DELIVERED"]
        assert receiver.names == ["after"]
        await api.call(w.RESEND, name="hook")
        await w.settled(api)

    assert receiver.names == ["after", "before"]
