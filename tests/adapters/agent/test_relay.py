"""Who can use a relay. This one has no agent, and says for whom it was asked."""

import asyncio
from types import SimpleNamespace

import pytest

from adapters.agent import Relay, Unreachable, for_user
from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from tests.adapters.system.test_memory_transport import streams_to


async def nowhere(request):
    raise Unreachable(f"asked for {request.cluster_id} of {request.account}")


@pytest.fixture
async def relays():
    both = Relay(nowhere), Relay(nowhere)
    for relay in both:
        await relay.listen("127.0.0.1", 0)
    yield [relay.access("127.0.0.1", "team", "one") for relay in both]
    for relay in both:
        await relay.close()


async def outcome(access, *, allow_loopback=True, **changes):
    policy = EgressPolicy(allow_loopback=allow_loopback)
    async with KubeClient(access.model_copy(update=changes), policy) as kube:
        with pytest.raises(KubeError) as failed:
            await kube.create("/api/v1/namespaces", {"padding": "x" * 500_000})
    return failed.value.failure, str(failed.value)


async def test_a_token_leads_to_its_own_cluster_and_a_missing_agent_is_an_outage(relays):
    assert await outcome(relays[0]) == (Failure.CONNECTION, "asked for one of team")


async def test_knowing_the_port_or_another_token_is_not_enough(relays):
    access, other = relays
    altered = access.token.replace("/one/", "/two/"), access.token.replace("team/", "rival/")

    for token in (None, "team/one/", other.token, *altered):
        assert (await outcome(access, token=token))[0] is Failure.AUTHENTICATION


async def test_a_users_request_that_impersonates_nobody_goes_no_further(relays):
    access = for_user(relays[0])

    assert (await outcome(access))[0] is Failure.AUTHENTICATION
    assert (await outcome(access, impersonate=" "))[0] is Failure.AUTHENTICATION
    assert (await outcome(access, impersonate="ci"))[1] == "asked for one of team"
    named = access.model_copy(update={"impersonate": "ci"})
    async with (
        KubeClient(named, EgressPolicy(allow_loopback=True)) as kube,
        kube.verbatim("GET", "/api", "", {"Impersonate-User": "second"}, b"") as answer,
    ):
        assert answer.status == 401


async def test_a_client_does_not_talk_to_another_listener_on_the_port(relays):
    assert (await outcome(relays[0], server=relays[1].server))[0] is Failure.TLS


async def test_a_kubeconfig_cannot_claim_the_relays_exemption_from_the_egress_policy(relays):
    own = relays[0].model_copy(update={"is_own_listener": True})
    uploaded = parse_kubeconfig(own.to_kubeconfig(), None)

    assert (await outcome(own, allow_loopback=False))[0] is Failure.CONNECTION
    assert (await outcome(uploaded, allow_loopback=False))[0] is Failure.EGRESS


@pytest.mark.parametrize("lines", [290, 700, 1111, 2500, 3100])
async def test_a_slow_reader_gets_the_end_of_an_answer_whose_connection_has_closed(lines):
    head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n"
    parts = [b"", head + (b"3e8\r\n" + bytes(1000) + b"\r\n") * lines + b"0\r\n\r\n"]

    async def answering(_request):
        return SimpleNamespace(read=lambda: asyncio.sleep(0, parts.pop()), close=parts.clear)

    relay, size = Relay(answering), 0
    await relay.listen("127.0.0.1", 0)
    access = relay.access("127.0.0.1", "team", "one")
    async with KubeClient(access, EgressPolicy(allow_loopback=True)) as kube:
        async for part in kube.stream("/log", {}, 60):
            size += await asyncio.sleep(0.001, len(part))
    await relay.close()

    assert size == lines * 1000


async def test_an_answer_that_comes_before_the_end_of_a_body_is_not_lost():
    answer = b"HTTP/1.1 413 Too Large\r\ncontent-length: 0\r\n\r\n"
    parts, is_over = [b"", answer], asyncio.Event()

    async def answering(_request):
        return SimpleNamespace(read=lambda: asyncio.sleep(0, parts.pop()), close=is_over.set)

    relay = Relay(answering)
    await relay.listen("127.0.0.1", 0)
    token = relay.access("127.0.0.1", "team", "one").token
    reader, writer = streams_to(relay.protocol_for(answering))
    login = f"Authorization: Bearer {token}"
    writer.write(f"PUT / HTTP/1.1\r\n{login}\r\nContent-Length: 5000000\r\n\r\n".encode())
    await is_over.wait()
    writer.write(bytes(5_000_000))
    await writer.drain()

    assert await reader.readexactly(len(answer)) == answer
    writer.close()
    await relay.close()
