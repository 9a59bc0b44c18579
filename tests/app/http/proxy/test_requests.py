"""What reaches a cluster through the proxy, and what comes back."""

import gzip
import json
from dataclasses import replace
from urllib.parse import urljoin

from app.http.proxy import exchange
from entities.egress import EgressPolicy
from tests.support.api import grants, kubeconfigs
from tests.support.api.live import LOG
from tests.support.api.operations import create_cluster
from tests.support.components.chart_hosts import proxying
from tests.support.components.scripted_cluster import STORED_TOKEN, SWITCHING, answer

PODS = "/api/v1/namespaces/shop/pods"
UPDATE = """mutation ($k: String) {
  infra_updateBYOKCluster(clusterName: "prod", displayName: "prod", kubeconfig: $k) { id }
}"""


async def test_only_listed_headers_pass_and_the_caller_is_impersonated(proxy, api, cluster):
    guest = await grants.guest_with(api, "ci", clusterNames=["prod"], namespaces=["shop", "web"])
    client = await proxy.client(guest)
    path = f"{PODS}/a%2Fb%20c?labelSelector=a%3Db+c&x=%2f"
    got = await client.call(
        "GET",
        path,
        *("Accept: application/yaml", "Cookie: a=b", "X-Remote-User: admin", "Audit-Id: mine"),
        *("X-Forwarded-For: 192.0.2.1", "Connection: Impersonate-User", "Impersonate_User: x"),
        "Sec-WebSocket-Protocol: base64url.bearer.authorization.k8s.io.c2VjcmV0, v5.channel.k8s.io",
    )
    [sent] = cluster.requests
    assert sent.line == f"GET {path} HTTP/1.1"
    assert sorted(sent.headers) == [
        ("accept", "application/yaml"),
        ("audit-id", *got.values("x-request-id")),
        ("authorization", f"Bearer {STORED_TOKEN}"),
        ("host", cluster.url.removeprefix("https://")),
        ("impersonate-group", "fleetgraph:member:shop"),
        ("impersonate-group", "fleetgraph:member:web"),
        ("impersonate-user", "fleetgraph:ci"),
        ("sec-websocket-protocol", "v5.channel.k8s.io"),
        ("x-forwarded-for", "127.0.0.1"),
    ]


async def test_a_stored_kubeconfigs_own_impersonation_is_replaced(client, cluster, api):
    stored = json.loads(cluster.kubeconfig())
    posing = {"as": "root", "as-uid": "0", "as-groups": ["system:masters"]}
    stored["users"][0]["user"] |= posing | {"as-user-extra": {"scopes": ["all"]}}
    await api.call(UPDATE, k=json.dumps(stored))

    await client.call("GET", PODS)

    assert [each for each in cluster.requests[-1].headers if "impersonate" in each[0]] == [
        ("impersonate-user", "fleetgraph:a-admin"),
        ("impersonate-group", "fleetgraph:member"),
    ]


async def test_what_the_proxy_refuses_never_reaches_the_cluster(client, cluster, api):
    for header in ("User: system:admin", "User:", "Group: a", "Uid: 1", "Extra-Scopes: a"):
        refused = await client.call("GET", PODS, f"Impersonate-{header}")
        assert (refused.status, refused.json["reason"]) == (403, "Forbidden")
        assert "--as" in refused.json["message"]
    for path in ("/../x", "/api/./v1", "/api/%2e%2E/x", "/api%2F..%2Fx", "/a/..;/x", "/api//v1"):
        assert (await client.call("GET", path)).json["reason"] == "BadRequest"
    assert "TRACE" in (await client.call("TRACE", PODS)).json["message"]

    cookie = f"Cookie: hotspot-session={client.secret}"
    for secret in (None, api.token, "fgk_unknown"):
        refused = await replace(client, secret=secret).call("GET", "/api", cookie)
        assert (refused.status, refused.json["kind"]) == (401, "Status")
        assert "fleetgraph kubeconfig" in refused.values("warning")[0]
    assert cluster.requests == []


async def test_a_guest_cannot_tell_a_hidden_cluster_from_an_absent_one(proxy, api, cluster):
    await create_cluster(api, "hidden", kubeconfig=cluster.kubeconfig())
    client = await proxy.client(await grants.guest_with(api, clusterNames=["prod"]))
    hidden, absent = [
        await replace(client, url=client.url.replace("/prod", f"/{name}")).call("GET", PODS)
        for name in ("hidden", "absent")
    ]
    assert hidden.status == absent.status == 403
    assert hidden.body.replace(b"hidden", b"absent") == absent.body


async def test_bodies_pass_unchanged_over_one_connection_to_the_cluster(client, cluster):
    packed, large = gzip.compress(b"{}" * 1000), bytes(range(256)) * 20_000
    cluster.reply = answer(201, packed, "Content-Encoding: gzip")
    chunked = client.head("PUT", PODS, "Transfer-Encoding: chunked") + b"2\r\nab\r\n0\r\n\r\n"
    sized = client.head("POST", PODS, f"Content-Length: {len(large)}") + large
    hidden = b"GET /hidden HTTP/1.1\r\nHost: x\r\n\r\n"
    in_a_get = client.head("GET", PODS, f"Content-Length: {len(hidden)}") + hidden
    async with client.sending(b"") as wire:
        for request in (chunked, sized, in_a_get, client.head("DELETE", PODS)):
            wire.send(request)
            got = await wire.message()
            assert (got.status, got.body, got.values("content-encoding")) == (201, packed, ["gzip"])
    assert [each.body for each in cluster.requests] == [b"ab", large, hidden, b""]
    assert all(each is cluster.wires[0] for each in cluster.wires)


async def test_callers_who_share_an_ingress_connection_stay_apart(proxy, client, cluster, api):
    other = await proxy.client(await api.with_role("member", "ci"))
    requests = (each.head("GET", PODS) for each in (client, other, replace(client, secret=None)))
    async with client.sending(b"".join(requests)) as wire:
        assert [(await wire.message()).status for _ in range(3)] == [200, 200, 401]
    users = [each.values("impersonate-user") for each in cluster.requests]
    assert users == [["fleetgraph:a-admin"], ["fleetgraph:ci"]]


async def test_half_a_body_is_not_completed_by_the_next_request(client, cluster):
    await client.call("GET", PODS)
    async with client.sending(client.head("PUT", PODS, "Content-Length: 100") + b"half"):
        await client.call("GET", "/api")
    await client.call("GET", "/apis")
    assert [each.line.split()[1] for each in cluster.requests] == [PODS, "/api", "/apis"]


async def test_a_head_and_an_expected_continue_leave_both_connections_in_step(client, cluster):
    async with client.sending(b"") as wire:
        cluster.reply = answer(200, b"12345").removesuffix(b"12345")
        wire.send(client.head("HEAD", PODS))
        assert (await wire.head()).values("content-length") == ["5"]
        cluster.reply = answer(201, b"made")
        wire.send(client.head("POST", PODS, "Expect: 100-continue", "Content-Length: 4"))
        assert (await wire.head()).status == 100
        wire.send(b"body")
        assert (await wire.message()).body == b"made"
    assert (cluster.requests[1].body, cluster.requests[1].values("expect")) == (b"body", [])
    assert cluster.wires[0] is cluster.wires[1]


async def test_a_body_that_never_starts_is_given_up(client, cluster, monkeypatch):
    monkeypatch.setattr(exchange, "ANSWER_SECONDS", 0.01)
    refused = await client.call("PUT", PODS, "Content-Length: 100")
    assert (refused.status, cluster.requests) == (400, [])
    assert "body" in refused.json["message"]


async def test_a_workloads_page_cannot_act_on_the_servers_origin(client, cluster):
    cluster.reply = answer(
        401,
        b"<script>",
        *("Content-Type: text/html", "Set-Cookie: hotspot-session=x", 'Clear-Site-Data: "*"'),
        *("Access-Control-Allow-Origin: *", "Service-Worker-Allowed: /", "X-Accel-Redirect: /"),
        *("Content-Security-Policy: default-src *", "Cache-Control: public, max-age=9"),
    )
    got = await client.call("GET", f"{PODS}/web/proxy/a//b")
    headers = dict(got.headers)
    assert (got.status, got.body) == (401, b"<script>")
    assert got.values("content-security-policy")[0].startswith("sandbox;")
    assert headers["cache-control"] == "private, max-age=9"
    assert headers.keys() == {
        *("audit-id", "cache-control", "content-length", "content-security-policy", "date"),
        *("content-type", "x-accel-buffering", "x-content-type-options", "x-request-id"),
    }


async def test_a_redirect_is_not_followed_and_leads_only_into_the_cluster(client, cluster):
    path = f"{PODS}/web/proxy"
    for location in (f"{path}/?a=b", f"{cluster.url}{path}/?a=b", "proxy/?a=b"):
        cluster.reply = answer(301, b"", f"Location: {location}")
        [onward] = (await client.call("GET", path)).values("location")
        assert urljoin(client.url + path, onward) == f"{client.url}{path}/?a=b"
    for location in ("https://127.0.0.1:1/", "//127.0.0.1:1/", "/%2e%2e/%2e%2e/graphql"):
        cluster.reply = answer(307, b"", f"Location: {location}")
        got = await client.call("GET", path)
        assert (got.status, got.values("location")) == (503, [])
    assert len(cluster.requests) == 6


async def test_failures_are_statuses_that_never_quote_the_stored_credential(client, cluster):
    status = b'{"kind": "Status", "code": 404, "message": "%s"}'
    quoting = STORED_TOKEN.encode()
    for reply, cause in (
        (answer(502, b"Authorization: Bearer " + quoting, by_api_server=False), "HTTP 502"),
        (answer(404, status % quoting, by_api_server=False), "HTTP 404"),
        (answer(401, status % b"Unauthorized"), "rejected the credentials"),
        (SWITCHING % b"websocket", "switched protocols"),
        (quoting + b"\r\n\r\n", "valid HTTP"),
    ):
        cluster.reply = reply
        got = await client.call("GET", PODS)
        assert (got.status, got.json["reason"]) == (503, "ServiceUnavailable")
        assert cause in got.json["message"]
        assert STORED_TOKEN not in str(got)
    cluster.reply = answer(404, status % b"no such pod", by_api_server=False)
    assert (await client.call("GET", PODS)).json["message"] == "no such pod"


async def test_an_outage_is_explained_without_the_clusters_address(proxy, start_proxy, api):
    await kubeconfigs.attach(api, "down")
    guest = await grants.guest_with(api, clusterNames=["down"], namespaces=["shop"])
    without_loopback = await start_proxy(egress=EgressPolicy())

    refused, forbidden = [
        (await (await each.client(guest, "down")).call("GET", PODS)).json["message"]
        for each in (proxy, without_loopback)
    ]
    of_log = await guest.refusal(LOG, clusterName="down", namespace="shop", name="web")

    assert "Connection refused" in refused
    assert "Connection refused" in of_log["message"]
    assert "127.0.0.1" not in refused + forbidden + of_log["message"]


async def test_nothing_is_sent_to_another_cluster_or_one_that_ignores_impersonation(
    client, cluster, timing, start_proxy, api
):
    timing(proxy_identity=0)
    cluster.ignores_impersonation = True
    assert "ignores impersonation" in (await client.call("GET", PODS)).json["message"]
    cluster.ignores_impersonation = False
    assert (await client.call("GET", PODS)).status == 200
    cluster.uid = "second"
    assert "another cluster" in (await client.call("DELETE", PODS)).json["message"]
    cluster.uid = "first"
    without_loopback = await (await start_proxy(egress=EgressPolicy())).client(api)
    assert "FLEETGRAPH_EGRESS_ALLOW" in (await without_loopback.call("GET", PODS)).json["message"]
    assert len(cluster.requests) == 1


async def test_new_credentials_are_used_at_once_with_their_prefix_and_proxy(client, cluster, api):
    await client.call("GET", PODS)
    with proxying() as outer:
        outer.routes[cluster.url.removeprefix("https://")] = cluster.url
        await api.call(UPDATE, k=cluster.kubeconfig("renewed", "/c/1", **{"proxy-url": outer.url}))
        cluster.reply, earlier = SWITCHING % b"websocket" + b"hello", len(outer.heads)
        upgrade = client.head(
            "GET", f"{PODS}/web/exec", "Connection: Upgrade", "Upgrade: websocket"
        )
        async with client.sending(upgrade) as wire:
            assert (await wire.head()).status == 101
            assert await wire.reader.readexactly(5) == b"hello"
        assert len(outer.heads) > earlier
    sent = cluster.requests[-1]
    assert sent.line == f"GET /c/1{PODS}/web/exec HTTP/1.1"
    assert sent.values("authorization") == ["Bearer renewed"]
