"""Who may connect, what may be sent, and when a connection is ended."""

import asyncio
import socket
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from app.http.sockets import operations
from entities.access.accounts import TOKENS
from entities.base import now
from entities.mirror.kinds import PODS
from services.records import feed_topics
from tests.support.api.operations import CREATE_CLUSTER, cluster_input, create_cluster
from tests.support.components.sockets import CHANGES, connected, opened
from tests.support.seeding import pod, seed
from tests.support.waiting import eventually

ME = "{ infra_me { accountName } }"


async def account_of(url, headers=None, payload=None):
    async with opened(url, headers) as client:
        await client.send("connection_init", payload=payload)
        assert (await client.receive())["type"] == "connection_ack"
        query = await client.start(ME)
        me = await client.next(query)
        assert await client.receive(query) == {"type": "complete", "id": query}
        return me["accountName"]


async def test_the_token_comes_in_the_payload_a_header_or_a_cookie(url, api, operator):
    as_operator = operator.headers | {"X-Account": api.account}
    cookies = f"hotspot-session={operator.token}; kloudlite-account={api.account}"
    foreign = {"Cookie": cookies, "Origin": "http://elsewhere.invalid"}
    assert {
        await account_of(url, payload=as_operator),
        await account_of(url, payload={"headers": {k.lower(): v for k, v in as_operator.items()}}),
        await account_of(url.replace("/graphql", "/query"), headers=as_operator),
        await account_of(url, {"Cookie": cookies, "Origin": f"http://{urlsplit(url).netloc}"}),
        await account_of(url, foreign, api.headers),
    } == {api.account}


async def test_nobody_else_is_let_in(url, api):
    foreign = {"Cookie": f"hotspot-session={api.token}", "Origin": "http://elsewhere.invalid"}
    for headers, payload, code in (
        (None, None, "UNAUTHENTICATED"),
        (None, {"Authorization": 1}, "UNAUTHENTICATED"),
        (None, {"Authorization": "Bearer fg_made-up"}, "UNAUTHENTICATED"),
        (None, api.headers | {"X-Account": "default"}, "FORBIDDEN"),
        (foreign, None, "FORBIDDEN"),
    ):
        async with opened(url, headers) as client:
            await client.send("connection_init", payload=payload)
            number, reason = await client.closing()
        assert (number, reason.partition(":")[0]) == (4403, code)


@pytest.mark.parametrize("loss", ["revoked", "expired"])
async def test_a_connection_ends_with_its_token(url, api, backend, timing, loss):
    timing(revocation_poll=0.02)
    viewer, tokens = await api.with_role("viewer"), backend.store.records(TOKENS, api.account)
    async with connected(url, viewer) as doomed, connected(url, api) as other:
        await doomed.subscribe(CHANGES, kind="Cluster")
        token = await tokens.get({"name": "a-viewer"})
        if loss == "revoked":
            await api.call("mutation ($id: ID!) { infra_revokeToken(id: $id) }", id=token.id)
        else:
            await tokens.set({"_id": token.id}, {"expiresAt": now() - timedelta(seconds=1)})

        code, reason = await doomed.closing()
        assert (code, loss in reason) == (4403, True)
        assert await other.next(await other.start(ME)) == {"accountName": api.account}


@pytest.mark.parametrize(
    "query",
    [
        "{ nonsense }",
        "{ infra_me {",
        '{ infra_getCluster(name: "absent") { id } }',
        "{" + " ".join(f"a{n}: __typename" for n in range(201)) + "}",
    ],
    ids=["invalid", "unparsable", "field error", "over a limit"],
)
async def test_errors_and_limits_are_those_of_http(url, api, query):
    body = (await api.post(query)).json()
    async with connected(url, api) as client:
        message = await client.receive(await client.start(query))
    expected = ("next", body) if "data" in body else ("error", body["errors"])
    assert body["errors"]
    assert (message["type"], message["payload"]) == expected


async def test_each_transport_refuses_what_belongs_on_the_other(url, api):
    async with connected(url, api) as client:
        (error,) = await client.refusal(CREATE_CLUSTER, cluster=cluster_input("prod"))
    assert error["extensions"]["code"] == "UNSUPPORTED"
    assert await api.nodes("{ infra_listBYOKClusters { edges { node { id } } } }") == []
    assert "WebSocket" in (await api.refusal(CHANGES, kind="Cluster"))["message"]


async def test_operations_are_limited_and_completing_one_frees_its_place(url, api, monkeypatch):
    monkeypatch.setattr(operations, "MAX_OPERATIONS", 2)
    async with connected(url, api) as client:
        first, _ = [await client.subscribe(CHANGES, kind="Cluster") for _ in range(2)]
        (error,) = await client.refusal(CHANGES, kind="Cluster")
        assert error["extensions"]["code"] == "LIMIT_EXCEEDED"

        await client.send("complete", id=first)
        await client.subscribe(CHANGES, kind="Cluster")
        await client.send("ping")
        assert await client.receive() == {"type": "pong"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("no JSON", 4400),
        ("[]", 4400),
        ('{"type": "start"}', 4400),
        ('{"type": "subscribe"}', 4400),
        ('{"type": "ping", "payload": {"a": ' + "[" * 200 + "]" * 200 + "}}", 4400),
        ('{"type": "subscribe", "id": "0", "payload": {"query": "{ __typename }"}}', 4409),
        ('{"type": "connection_init"}', 4429),
        (" " * (4 * 1024 * 1024 + 1), 1009),
    ],
    ids=lambda each: str(each)[:30],
)
async def test_a_breach_of_the_protocol_ends_the_connection(url, operator, text, code):
    async with connected(url, operator) as client:
        await client.subscribe(CHANGES, kind="Cluster")
        await client.websocket.send(text)
        assert (await client.closing())[0] == code


async def test_a_connection_must_begin_properly(url, timing):
    async with opened(url, subprotocols=None) as client:
        assert (await client.closing())[0] == 4406
    async with opened(url) as client:
        await client.start(ME)
        assert (await client.closing())[0] == 4401
    timing(socket_init_timeout=0.01)
    async with opened(url) as client:
        assert (await client.closing())[0] == 4408


async def test_a_client_with_too_long_a_backlog_is_dropped(url, api, backend, monkeypatch):
    await create_cluster(api, "one")
    await seed(backend, api.account, "one", *(pod(f"p{n}") for n in range(20)))
    async with connected(url, api) as client:
        await client.subscribe(CHANGES, kind="Pod")
        monkeypatch.setattr(feed_topics, "MAX_BACKLOG", 2)
        await backend.store.transaction(lambda tx: tx.records(PODS, api.account).delete({}))
        assert await client.closing() == (1013, "LIMIT_EXCEEDED: The client did not keep up.")


async def test_a_client_that_stops_reading_is_dropped(url, api, backend, timing):
    timing(socket_stall_timeout=0.1)
    await create_cluster(api, "one")
    copies = " ".join(f"a{n}: annotations" for n in range(50))
    large = f"""subscription {{ infra_recordChanges(kind: Pod) {{
      type record {{ ... on Pod {{ metadata {{ {copies} }} }} }}
    }} }}"""
    async with connected(url, api, compression=None, max_size=None, close_timeout=0) as client:
        await client.subscribe(large)
        transport = client.websocket.transport
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        transport.pause_reading()
        pods = (pod(f"p{n}", annotations={"a": "x" * 100_000}) for n in range(6))
        await seed(backend, api.account, "one", *pods)

        await eventually(lambda: not backend.feed._followers[api.account])
        transport.abort()
        await asyncio.sleep(0)
