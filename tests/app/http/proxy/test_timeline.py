"""What users do through the proxy, in the timeline."""

import json
from dataclasses import replace

from entities.events.event import AuditAction
from entities.proxy.activity import Activity
from services.access.tokens import LOCAL_OPERATOR
from services.proxy.timeline import ProxyTimeline
from tests.support.api import grants
from tests.support.components.scripted_cluster import answer
from tests.support.waiting import eventually

SHOP = "/api/v1/namespaces/shop"
EVENTS = """{ infra_listEvents(
  pagination: {first: 100, sortDirection: ASC},
  search: {kind: {matchType: exact, exact: "KubernetesObject"}}
) { edges { node {
  action kind name namespace clusterName message reason requestId changes { path after }
} } } }"""


async def recorded(api, count):
    async def probe():
        found = await api.nodes(EVENTS)
        assert len(found) >= count
        return found

    return await eventually(probe)


async def test_writes_and_sessions_are_recorded_without_what_they_carried(client, cluster, api):
    secret = json.dumps({"metadata": {"name": "key"}, "data": {"a": "hunter2"}}).encode()
    await client.call("GET", f"{SHOP}/secrets")
    await client.call("POST", f"{SHOP}/secrets?dryRun=All", body=secret)
    created = await client.call("POST", f"{SHOP}/secrets", body=secret)
    await client.call("POST", f"{SHOP}/services/web/proxy/hunter2")
    cluster.reply = answer(403)
    await client.call("GET", f"{SHOP}/pods/web/exec?command=hunter2")
    await client.call("POST", "/api/v1/namespaces/web/pods/web/portforward")
    cluster.reply = None
    async with client.sending(client.head("DELETE", "/api/v1/nodes/one")):
        await cluster.next_held()
    events = await recorded(api, 5)
    assert [(each["action"], each["namespace"], each["message"]) for each in events] == [
        ("kubernetes_write", "shop", "create secrets/key: 200 OK"),
        ("kubernetes_write", "shop", "create services/web/proxy: 200 OK"),
        ("exec", "shop", "connect pods/web/exec: 403 Forbidden"),
        ("port_forward", "web", "connect pods/web/portforward: 403 Forbidden"),
        ("kubernetes_write", None, "delete nodes/one: no answer"),
    ]
    assert [events[0]["requestId"]] == created.values("x-request-id")
    assert "hunter2" not in str(events)
    guest = await grants.guest_with(api, clusterNames=["prod"], namespaces=["shop"])
    assert await recorded(guest, 3) == events[:3]


async def test_a_busy_caller_is_summed_up_and_nothing_is_left_out(client, api, monkeypatch):
    monkeypatch.setattr("services.proxy.timeline._MAX_SUMMED", 120)
    for _ in range(20):
        await client.call("PUT", f"{SHOP}/configmaps/lock")
    for number in range(126):
        await client.call("DELETE", f"{SHOP}/pods/{number}")
    await client.call("GET", f"{SHOP}/pods/web/attach")
    events = await recorded(api, 13)
    assert [each["name"] for each in events] == [
        *["configmaps/lock"] * 3,
        *(f"pods/{number}" for number in range(7)),
        *("100 objects", "20 objects", "pods/web/attach"),
    ]
    lock, *pods = events[10]["changes"] + events[11]["changes"]
    assert lock["after"] == {"verb": "update", "namespace": "shop", "result": "200 OK", "count": 17}
    assert [each["path"] for each in pods] == [f"pods/{number}" for number in range(7, 126)]


async def test_a_server_that_stops_stores_what_it_was_summing_up(backend, api):
    timeline, caller = ProxyTimeline(backend.store), replace(LOCAL_OPERATOR, account=api.account)
    for _ in range(5):
        timeline.record(
            caller, "prod", Activity(AuditAction.KUBERNETES_WRITE, "patch", "a", None, 200)
        )
    await timeline.close()
    assert [each["message"] for each in await api.nodes(EVENTS)] == [
        *["patch a: 200 OK"] * 3,
        "Further requests: 2 patch (200 OK)",
    ]
