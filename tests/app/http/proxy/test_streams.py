"""Watches and upgraded connections: how they flow, and what ends them."""

import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from datetime import timedelta

import pytest

from adapters.oidc import Issuers
from adapters.telemetry.metrics import PROXY_STREAMS
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.errors import Unavailable
from entities.records.kind import NAME
from services.access import rights
from services.access.authentication import Authenticator
from tests.support.api import grants
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.api.kubeconfigs import REVOKE
from tests.support.api.operations import DELETE_CLUSTER
from tests.support.components.oidc import bare_issuer
from tests.support.components.scripted_cluster import SWITCHING, answer
from tests.support.waiting import calls_to, eventually

PODS = "/api/v1/namespaces/shop/pods"
EXEC = f"{PODS}/web/exec?command=sh"
SPDY = "Connection: Upgrade", "Upgrade: SPDY/3.1"
MEGABYTE = bytes(2**20)


@asynccontextmanager
async def watch(client, cluster, path=PODS):
    """Yields the client's end and the cluster's."""
    cluster.reply = None
    async with client.sending(client.head("GET", f"{path}?watch=true")) as near:
        far = await cluster.next_held()
        far.send(answer(200, None))
        assert (await near.head()).status == 200
        yield near, far


@asynccontextmanager
async def session(client, cluster):
    cluster.reply = None
    async with client.sending(client.head("POST", EXEC, *SPDY, "Content-Length: 0")) as near:
        far = await cluster.next_held()
        far.send(SWITCHING % b"SPDY/3.1")
        assert (await near.head()).status == 101
        yield near, far


async def until_blocked(wire, send):
    """How many megabytes it could send to an end that reads nothing."""
    for count in range(200):
        send(MEGABYTE)
        try:
            await asyncio.wait_for(wire.writer.drain(), 0.3)
        except TimeoutError:
            return count + 1
    pytest.fail("the proxy took it all")


@pytest.mark.parametrize("protocol", ["websocket", "SPDY/3.1"])
async def test_an_upgrade_carries_the_bytes_that_came_with_either_head(client, cluster, protocol):
    cluster.reply = None
    versions = "X-Stream-Protocol-Version: v4", "X-Stream-Protocol-Version: v3"
    head = client.head("GET", EXEC, "Connection: Upgrade", f"Upgrade: {protocol}", *versions)
    async with client.sending(head + b"early") as near:
        far = await cluster.next_held()
        [sent] = cluster.requests
        assert (sent.values("upgrade"), sent.values("connection")) == ([protocol], ["Upgrade"])
        assert sent.values("x-stream-protocol-version") == ["v4", "v3"]
        far.send(SWITCHING % protocol.encode() + b"prompt")
        assert (await near.head()).values("upgrade") == [protocol]
        assert await near.reader.readexactly(6) == b"prompt"
        near.send(b" and last")
        near.writer.close()
        assert await far.rest() == b"early and last"


async def test_a_refused_upgrade_ends_both_connections_and_passes_nothing_more(client, cluster):
    cluster.reply = None
    second = client.head("GET", "/second")
    async with client.sending(client.head("POST", EXEC, *SPDY) + second) as near:
        far = await cluster.next_held()
        near.send(second)
        far.send(answer(404, b"no container", "Content-Type: text/plain", by_api_server=False))
        refused = await near.message()
        assert (refused.body, refused.values("connection")) == (b"no container", ["close"])
        assert await near.rest() == await far.rest() == b""

    for headers in (("Connection: Upgrade", "Upgrade: h2c"), (*SPDY, "Content-Length: 5")):
        async with client.sending(client.head("POST", EXEC, *headers) + second) as near:
            assert (await near.message()).json["reason"] == "BadRequest"
            assert await near.rest() == b""
    assert len(cluster.requests) == 1


async def test_a_watch_is_not_buffered_and_ends_with_either_side(client, cluster):
    async with watch(client, cluster) as (near, far):
        far.send_chunk(b"first")
        assert await near.chunk() == b"first"
        assert PROXY_STREAMS.read() == 1
    assert await far.rest() == b""
    async with watch(client, cluster) as (near, far):
        far.writer.transport.abort()
        assert await near.rest() == b"", "a last chunk would make the answer look complete"
    await eventually(lambda: PROXY_STREAMS.read() == 0)


async def test_a_slow_reader_holds_back_the_writer_and_then_gets_everything(client, cluster):
    async with watch(client, cluster) as (near, far):
        await until_blocked(far, far.send_chunk)
    async with session(client, cluster) as (near, far):
        up, down = await until_blocked(near, near.send), await until_blocked(far, far.send)
        assert await far.reader.readexactly(up * 2**20) == MEGABYTE * up
        assert await near.reader.readexactly(down * 2**20) == MEGABYTE * down


async def test_a_ping_does_not_cut_off_the_end_of_a_slow_download(client, cluster):
    async with session(client, cluster) as (near, far):
        near.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        far.send(MEGABYTE)
        far.writer.close()
        await far.writer.wait_closed()
        # Time for a faulty proxy to close its socket, which the ping then resets.
        await asyncio.sleep(0.2)
        near.send(b"ping")
        assert len(await near.rest()) == len(MEGABYTE)


async def revoke_kubeconfig(api, guest, client):
    await guest.call(REVOKE, id=client.id)


async def revoke_token(api, guest, client):
    me = await guest.one("{ infra_me { tokenId } }")
    await api.call("mutation ($id: ID!) { infra_revokeToken(id: $id) }", id=me["tokenId"])


async def narrow_grant(api, guest, client):
    viewer = grants.grant_input(guest.name, clusterNames=["prod"], role="viewer")
    await api.call(grants.UPDATE, grant=viewer)


async def delete_grant(api, guest, client):
    await grants.delete_grant(api, guest.name)


async def begin_deleting_cluster(api, guest, client):
    await client.clusters.set({NAME: "prod"}, {"markedForDeletion": True})


async def delete_cluster(api, guest, client):
    await api.call(DELETE_CLUSTER, name="prod")


@pytest.mark.parametrize(
    ("end_access", "status"),
    [
        (revoke_kubeconfig, 401),
        (revoke_token, 401),
        (narrow_grant, 200),
        (delete_grant, 403),
        (begin_deleting_cluster, 404),
        (delete_cluster, 404),
    ],
)
async def test_the_end_of_access_cuts_open_streams(
    proxy, api, backend, cluster, end_access, status
):
    guest = await grants.guest_with(api, clusterNames=["prod"], namespaces=["shop"])
    client = await proxy.client(guest)
    client.clusters = backend.store.records(CLUSTERS, api.account)
    async with watch(client, cluster) as watching, session(client, cluster) as running:
        await end_access(api, guest, client)
        cluster.reply = answer()
        assert (await client.call("GET", PODS)).status == status
        for end in (*watching, *running):
            assert await end.rest() == b""


async def test_the_end_of_a_grants_lifetime_cuts_open_streams(proxy, api, cluster, monkeypatch):
    client = await proxy.client(await grants.guest_with(api, clusterNames=["prod"], ttlSeconds=600))
    async with watch(client, cluster) as watching, session(client, cluster) as running:
        monkeypatch.setattr(rights, "now", lambda: now() + timedelta(seconds=601))
        for end in (*watching, *running):
            assert await end.rest() == b""
        assert (await client.call("GET", PODS)).status == 403


async def test_cutting_off_a_subject_cuts_its_open_streams(start_proxy, backend, api, cluster):
    rules = [{"everyone": True, "accounts": [api.account], "role": "member"}]
    cut_off = "mutation ($who: String!) { infra_cutOffSubject(subject: $who) { tokenIds } }"
    with bare_issuer() as issuer:
        trusting = with_issuers(backend, Issuers([issuer.trusted(rules=rules)]))
        proxy = await start_proxy(backend=trusting)
        async with client_of(trusting) as http:
            client = await proxy.client(Api(http, issuer.token(sub="é%"), api.account))
            async with watch(client, cluster) as watching, session(client, cluster) as running:
                await Api(http, api.token).call(cut_off, who=f"oidc:{issuer.url}#é%")
                for end in (*watching, *running):
                    assert await end.rest() == b""
        assert (await client.call("GET", PODS)).status in (401, 403)
        users = cluster.requests[0].values("impersonate-user")
        assert users == [f"fleetgraph:oidc:{issuer.url}#%C3%A9%25"]


async def test_a_stream_outlasts_changes_elsewhere_and_a_short_outage_but_no_long_one(
    proxy, api, cluster, monkeypatch, timing
):
    guest = await grants.guest_with(api, clusterNames=["prod"], namespaces=["shop", "web"])
    client = await proxy.client(guest)

    async def goes_on():
        checks = calls_to(monkeypatch, Authenticator, "authenticate_for_proxy")
        await eventually(lambda: len(checks) > 3)
        far.send_chunk(b"event")
        assert await near.chunk() == b"event"

    async def is_down(*_):
        raise Unavailable("The database is not answering.")

    async with (
        watch(client, cluster) as (near, far),
        watch(client, cluster, "/api/v1/namespaces/web/pods") as (in_web, _),
    ):
        other = grants.grant_input(guest.name, clusterNames=["prod"], namespaces=["shop", "new"])
        await api.call(grants.UPDATE, grant=other)
        assert await in_web.rest() == b""
        await goes_on()
        monkeypatch.setattr(Authenticator, "authenticate_for_proxy", is_down)
        await goes_on()
        assert (await client.call("GET", PODS)).status == 503
        timing(proxy_unconfirmed=0)
        assert await near.rest() == b""


async def test_a_shutdown_ends_streams_and_lets_other_requests_finish(proxy, client, cluster):
    async with watch(client, cluster) as watching, session(client, cluster) as running:
        writing = asyncio.ensure_future(client.call("PUT", PODS))
        unanswered = await cluster.next_held()
        stopping = asyncio.ensure_future(proxy.stop())
        for end in (*watching, *running):
            assert await end.rest() == b""
        unanswered.send(answer())
        assert (await writing).status == 200
        await stopping


async def test_limits_refuse_one_caller_then_the_cluster_and_spare_the_rest(
    start_proxy, api, cluster
):
    proxy = await start_proxy(max_proxy_streams=8, max_requests_per_minute=1, max_body_bytes=1024)
    first, second, third = [
        await proxy.client(await api.with_role("member", name)) for name in ("a", "b", "c")
    ]

    async def refusal(client):
        got = await client.call("GET", f"{PODS}/web/log?follow=true")
        assert (got.status, got.json["reason"]) == (429, "TooManyRequests")
        assert got.values("retry-after") == ["2"]
        return got.json["message"]

    async with AsyncExitStack() as streams:
        await streams.enter_async_context(watch(first, cluster))
        assert "One caller may have 1 streams" in await refusal(first)
        await streams.enter_async_context(session(second, cluster))
        assert "One cluster may have 2 streams" in await refusal(third)
        cluster.reply = answer()
        assert (await first.call("POST", PODS, body=MEGABYTE)).status == 200
    await eventually(lambda: PROXY_STREAMS.read() == 0)
    assert (await third.call("GET", f"{PODS}?watch=1")).status == 200


async def test_rates_limit_a_caller_and_an_address_that_guesses(start_proxy, api, cluster):
    proxy = await start_proxy(max_proxy_requests_per_minute=2, max_failed_sign_ins_per_minute=2)
    client = await proxy.client(api)
    guesses = [replace(client, secret=f"fgk_{number}") for number in range(3)]
    assert [(await each.call("GET", PODS)).status for each in guesses] == [401, 401, 429]
    assert [(await client.call("GET", PODS)).status for _ in range(3)] == [200, 200, 429]


async def test_the_default_limits_admit_a_burst_of_discovery(client, cluster):
    cluster.reply = None
    calls = [asyncio.ensure_future(client.call("GET", f"/apis/g{it}/v1")) for it in range(300)]
    for far in [await cluster.next_held() for _ in calls]:
        far.send(answer())
    assert {each.status for each in await asyncio.gather(*calls)} == {200}
