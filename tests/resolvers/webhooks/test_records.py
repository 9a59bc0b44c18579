"""Webhooks as records, and which deliveries events get. No reconciler runs."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from adapters.mongo.store import Store
from entities.access.accounts import TokenIn
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.egress import EgressPolicy
from entities.events.entries import entry_about
from entities.events.event import AUDIT, AuditAction
from entities.records.record import MASK, SYSTEM
from entities.webhooks.delivery import DELIVERIES
from entities.webhooks.webhook import MAX_WEBHOOKS, WEBHOOKS, Receiver
from services.access.tokens import LOCAL_OPERATOR, create_token
from services.records.records import finish_deletion
from services.webhooks.deliveries import remove_old_deliveries
from tests.support.api import manifests
from tests.support.api import webhooks as w
from tests.support.api.in_process import Api, client_of
from tests.support.api.operations import CREATE_DOMAIN, create_cluster, domain_input
from tests.support.api.sample_records import NOWHERE
from tests.support.commands import watched_store
from tests.support.query_plans import explanation, parts_of
from tests.support.seeding import dump

URL = f"{NOWHERE}/marker-secret"


async def queued(api, name="hook"):
    return [(it["displayName"], it["event"]["name"]) for it in await w.deliveries(api, name)]


async def opened(api, backend):
    stored = await backend.store.records(WEBHOOKS, api.account).get({})
    return backend.keys.open(stored, Receiver)


async def test_the_url_and_the_secret_are_masked_and_stored_only_sealed(api, backend):
    made = await w.create_webhook(api, URL, kinds=None, actions=["create", "update"])
    await api.call(w.UPDATE, w=w.webhook_input(f"{URL}-2", kinds=None, actions=["update"]))

    assert (made["spec"]["url"], made["spec"]["secret"]) == (MASK, MASK)
    stored = repr(await dump(backend, api.account))
    assert "Webhook.update" in stored
    assert "marker-secret" not in stored
    assert w.SECRET not in stored
    assert await opened(api, backend) == Receiver(url=f"{URL}-2", secret=w.SECRET)


@pytest.mark.parametrize("kept", [{}, {"url": MASK, "secret": MASK}, w.spec_for(URL)])
async def test_applying_again_keeps_the_secrets_and_changes_nothing(api, backend, kept):
    await manifests.apply(api, manifests.manifest("Webhook", "hook", spec=w.spec_for(URL)))
    spec = {"actions": ["create"], "kinds": ["Token"]} | kept
    again = await manifests.apply(api, manifests.manifest("Webhook", "hook", spec=spec))

    assert list(manifests.outcomes(again).values()) == ["unchanged"]
    assert await opened(api, backend) == Receiver(url=URL, secret=w.SECRET)


async def test_only_a_set_removes_a_filter_that_is_left_out(api, backend):
    full = manifests.manifest("Webhook", "hook", spec=w.spec_for(URL, clusterSelector="env=prod"))
    bare = manifests.manifest("Webhook", "hook", spec={"actions": ["create"]})
    await manifests.apply(api, full, set="alerts")
    assert list(manifests.outcomes(await manifests.apply(api, bare)).values()) == ["unchanged"]
    await manifests.apply(api, bare, set="alerts")

    spec = (await api.one(w.GET, name="hook"))["spec"]
    assert (spec["kinds"], spec["clusterSelector"]) == (None, None)
    assert await opened(api, backend) == Receiver(url=URL, secret=w.SECRET)


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"url": None}, "url"),
        ({"url": MASK}, "url"),
        ({"url": "ftp://127.0.0.1/marker-secret"}, "url"),
        ({"url": "https:///marker-secret"}, "url"),
        ({"url": "https://127.0.0.1:marker-secret/"}, "url"),
        ({"url": f"{URL}\r\nHost: other"}, "url"),
        ({"secret": None}, "secret"),
        ({"secret": "marker-secret"}, "secret"),
        ({"secret": "whsec_c2hvcnQ="}, "secret"),
        ({"actions": []}, "actions"),
        ({"kinds": ["Cluster", "cluster"]}, "kinds.1"),
        ({"clusterSelector": "env in prod"}, "clusterSelector"),
    ],
)
async def test_bad_input_is_refused_without_being_quoted(api, spec, path):
    webhook = w.webhook_input(URL)
    refusal = await api.refusal(w.CREATE, w=webhook | {"spec": webhook["spec"] | spec})

    assert refusal["paths"] == [f"webhook.spec.{path}"]
    assert "marker-secret" not in json.dumps(refusal)


async def test_an_address_that_the_policy_refuses_is_refused_at_once(api, backend):
    strict = replace(backend, connector=replace(backend.connector, egress=EgressPolicy()))
    async with client_of(strict) as http:
        refusal = await Api(http, api.token).refusal(w.CREATE, w=w.webhook_input(URL))

    assert "FLEETGRAPH_EGRESS_ALLOW" in refusal["message"]


async def test_a_url_at_slack_gets_its_format_and_needs_no_secret(api, monkeypatch):
    monkeypatch.setattr("services.webhooks.changes._SLACK_HOST", "127.0.0.1")
    spec = (await w.create_webhook(api, URL, secret=None))["spec"]

    assert (spec["format"], spec["secret"]) == ("SLACK", None)


async def test_an_account_has_a_limited_number(api):
    many = (
        manifests.manifest("Webhook", f"h{n}", spec=w.spec_for(URL)) for n in range(MAX_WEBHOOKS)
    )
    await manifests.apply(api, *many)

    assert (await api.refusal(w.CREATE, w=w.webhook_input(URL)))["code"] == "LIMIT_EXCEEDED"


async def test_a_member_reads_the_record_and_nothing_of_its_deliveries(api):
    await w.create_webhook(api, URL)
    member = await api.with_role("member")
    (delivery,) = await w.deliveries(api)
    by_id = "query ($id: ID!) { node(id: $id) { id } }"

    assert (await member.one(w.GET, name="hook"))["spec"]["url"] == MASK
    for query in (w.DELIVERIES, w.TEST, w.RESEND, w.DELETE):
        assert (await member.refusal(query, name="hook"))["code"] == "FORBIDDEN"
    for query in (w.CREATE, w.UPDATE):
        assert (await member.refusal(query, w=w.webhook_input(URL)))["code"] == "FORBIDDEN"
    assert await api.one(by_id, id=delivery["id"]) == {"id": delivery["id"]}
    assert await member.one(by_id, id=delivery["id"]) is None


async def test_events_are_chosen_by_action_kind_and_cluster(api, backend, operator):
    await w.create_webhook(api, URL, "domains", kinds=["DomainEntry"])
    await w.create_webhook(api, URL, "gone", actions=["removed"], kinds=["BYOKCluster"])
    chosen = {"actions": ["create", "removed"], "kinds": None, "clusterSelector": "env=prod"}
    await w.create_webhook(api, URL, "prod", **chosen)
    await w.make_events(await operator.new_account(), "of-another-account")
    for name in ("prod", "dev"):
        await create_cluster(api, name, labels={"env": name})
        await api.call(CREATE_DOMAIN, entry=domain_input(f"{name}.example.com", name))
        cluster = await backend.store.records(CLUSTERS, api.account).get({"metadata.name": name})
        await backend.store.transaction(lambda tx, it=cluster: finish_deletion(tx, CLUSTERS, it))

    assert [name for _, name in await queued(api, "domains")] == [
        "prod.example.com",
        "dev.example.com",
    ]
    assert await queued(api, "gone") == [("Cluster.removed", "prod"), ("Cluster.removed", "dev")]
    assert [each for each in await queued(api, "prod") if "VPN" not in each[0]] == [
        ("Webhook.create", "prod"),
        ("Cluster.create", "prod"),
        ("DomainEntry.create", "prod.example.com"),
        ("Cluster.removed", "prod"),
    ]


async def test_what_only_operators_may_read_is_not_sent(api, backend):
    await w.create_webhook(api, URL)
    token = TokenIn(name="root", role="admin", account_name=api.account)
    await create_token(backend.store, LOCAL_OPERATOR, token, operator=True)
    await w.make_events(api, "plain")

    assert await queued(api) == [("Token.create", "plain")]


async def test_a_dry_run_and_a_refused_apply_queue_nothing(api):
    await w.create_webhook(api, URL, kinds=["Cluster"])
    homeless = manifests.manifest("DomainEntry", "a.example.com", clusterName="absent")
    await api.call(manifests.APPLY, records=[manifests.attached()], dryRun=True)
    await api.refusal(manifests.APPLY, records=[manifests.attached(), homeless])
    assert await queued(api) == []

    await manifests.apply(api, manifests.attached())
    assert await queued(api) == [("Cluster.create", "prod")]


async def test_an_event_is_not_stored_without_its_delivery(api, backend, monkeypatch):
    await w.create_webhook(api, URL)
    monkeypatch.setattr("adapters.mongo.deliveries.delivery_of", lambda *_: 1 / 0)
    with pytest.raises(AssertionError):
        await w.make_events(api, "lost")

    assert await backend.store.records(AUDIT, api.account).get({"displayName": "lost"}) is None


def events_of(account, count):
    subject = {"accountName": account, "metadata": {"name": "prod"}}
    return [entry_about(CLUSTERS, subject, SYSTEM, AuditAction.EXEC) for _ in range(count)]


async def test_a_batch_of_events_that_is_written_twice_is_queued_once(api, backend):
    await w.create_webhook(api, URL, actions=["exec"], kinds=None)
    batch = events_of(api.account, 3)
    for part in (batch[:2], batch):
        await backend.store.records(AUDIT, api.account).replace(part)

    assert [it["event"]["id"] for it in await w.deliveries(api)] == [it.id for it in batch]


async def test_without_webhooks_many_events_cost_one_indexed_read(api, backend, mongo_url, timing):
    timing(webhooks_absent=600)
    database = backend.store.database
    async with watched_store(mongo_url, "pymongo", database.name) as (store, reads):
        await store.records(WEBHOOKS, api.account).get({})  # It connects.
        reads.taken()
        for each in events_of(api.account, 10):
            await store.records(AUDIT, api.account).insert(each)
    (read,) = reads.taken()

    plan = await explanation(database, {key: read[key] for key in ("find", "filter")})
    assert "IXSCAN" in [part.get("stage") for part in parts_of(plan)]


async def test_another_replica_misses_no_event_after_a_webhooks_creation(api, backend, timing):
    timing(webhooks_absent=2)
    replica = Store(backend.store.database).records(AUDIT, api.account)
    before, after = events_of(api.account, 2)
    await replica.insert(before)
    await w.create_webhook(api, URL, actions=["create", "exec"], kinds=None)
    await replica.insert(after)

    assert await queued(api) == [("Webhook.create", "hook"), ("Cluster.exec", "prod")]


async def test_deliveries_are_removed_after_a_week(api, backend):
    await w.create_webhook(api, URL)
    await w.make_events(api, "old", "recent")
    for name, days in (("old", 7.1), ("recent", 6.9)):
        then = {"queuedAt": now() - timedelta(days=days)}
        await backend.store.records(DELIVERIES, api.account).set({"event.name": name}, then)
    await remove_old_deliveries(backend.store, api.account)

    assert await queued(api) == [("Token.create", "recent")]


async def test_a_later_webhook_of_the_same_name_gets_no_earlier_delivery(api):
    await w.create_webhook(api, URL)
    await w.make_events(api, "early")
    (early,) = await w.deliveries(api)
    assert (await api.refusal(w.RESEND, name="hook", id=early["id"]))["code"] == "CONFLICT"
    await api.call(w.DELETE, name="hook")
    await w.create_webhook(api, URL)

    assert await queued(api) == []
    assert (await api.refusal(w.RESEND, name="hook", id=early["id"]))["code"] == "NOT_FOUND"
