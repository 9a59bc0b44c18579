"""What a real API server cannot be made to do on demand."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_network

import pytest

from adapters.kubernetes import Failure, KubeClient, KubeError, answers, client
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, canned

LOOPBACK = EgressPolicy(allow_loopback=True)
STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"


def connect(url, **timeouts):
    return KubeClient(ClusterAccess(server=url, token="hunter2"), LOOPBACK, **timeouts)


def event(kind="ADDED", **fields):
    subject = {"metadata": {"name": "a", "resourceVersion": "7"}, **fields}
    return json.dumps({"type": kind, "object": subject}).encode() + b"\n"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


@asynccontextmanager
async def sending(data, *, hang_up=False):
    """A server that sends `data`. Yields its URL and an event for the connection's end."""
    over = asyncio.Event()

    async def serve(reader, writer):
        with suppress(OSError):
            await reader.read(1 << 16)
            writer.write(data)
            await (writer.drain() if hang_up else reader.read())
        writer.close()
        over.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", over


async def error_of(call):
    with pytest.raises(KubeError) as raised:
        await call
    assert "hunter2" not in str(raised.value)
    assert "private" not in str(raised.value)
    return raised.value


async def drain(generator, into):
    async for each in generator:
        into.append(each)
    return into


async def test_an_empty_list_may_leave_out_its_items():
    empty = {"kind": "ValidatingAdmissionPolicyList", "metadata": {"resourceVersion": "1"}}
    with canned(Answer(200, empty)) as (url, _):
        async with connect(url) as kube:
            assert await drain(kube.items("/x"), []) == []


async def test_a_path_prefix_and_basic_auth_reach_the_server():
    with canned(Answer(200, {"items": None, "metadata": {"resourceVersion": "1"}})) as (url, got):
        access = ClusterAccess(server=f"{url}/k8s/c-1", username="me", password="p@ss")
        async with KubeClient(access, LOOPBACK) as kube:
            [page] = await drain(kube.list_pages("/api/v1/pods"), [])
    assert page.items == []
    assert got[0].target == "/k8s/c-1/api/v1/pods?limit=500"
    assert got[0].headers["Authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (Answer(200, "<html>private</html>"), Failure.PROTOCOL),
        (Answer(200, ["private"]), Failure.PROTOCOL),
        (Answer(200, {"private": 1}), Failure.PROTOCOL),
        (Answer(200, {"kind": "Pod", "metadata": {"resourceVersion": "1"}}), Failure.PROTOCOL),
        (Answer(200, {"items": [1], "metadata": {"resourceVersion": "1"}}), Failure.PROTOCOL),
        (Answer(200, "private", {"Content-Encoding": "gzip"}), Failure.PROTOCOL),
        (Answer(302, "private", {"Location": "/private"}), Failure.PROTOCOL),
        (Answer(404, {"message": "private"}), Failure.PROTOCOL),
        (Answer(401, "private"), Failure.AUTHENTICATION),
        (Answer(401, {"kind": "Status", "message": "bad token hunter2"}), Failure.AUTHENTICATION),
        (Answer(410, {"kind": "Status", "message": 5}), Failure.EXPIRED),
        (Answer(429, "private"), Failure.SERVER),
        (Answer(502, "private"), Failure.SERVER),
    ],
)
async def test_a_strange_answer_is_an_error_and_never_an_empty_list(answer, failure):
    with canned(answer) as (url, requests):
        async with connect(url) as kube:
            assert (await error_of(drain(kube.list_pages("/x"), []))).failure is failure
    assert len(requests) == 1


KEY_FILE = "private-key-file\n" * 100


@pytest.mark.parametrize(
    ("sent", "quoted"),
    [
        ({"kind": "Secret", "stringData": {"key": KEY_FILE}}, KEY_FILE),
        ({"kind": "Secret", "data": {"key": "cHJpdmF0ZQ=="}}, "cHJpdmF0ZQ== private"),
        ({"spec": {"containers": [{"env": [{"value": KEY_FILE}]}]}}, KEY_FILE[:50]),
    ],
    ids=["text", "base64", "variable"],
)
async def test_a_refusal_does_not_quote_the_secrets_of_what_was_sent(sent, quoted):
    with canned(Answer(403, {"kind": "Status", "message": f"<{quoted}> is denied"})) as (url, _):
        async with connect(url) as kube:
            message = str(await error_of(kube.create("/x", sent)))
    assert re.search(r"<[* ]+> is denied", message)


async def test_a_list_that_repeats_itself_is_given_up():
    page = {"items": [], "metadata": {"resourceVersion": "1", "continue": "again"}}
    with canned(Answer(200, page)) as (url, _):
        async with connect(url) as kube:
            assert "never ends" in str(await error_of(drain(kube.list_pages("/x"), [])))


async def test_sizes_are_bounded(monkeypatch):
    monkeypatch.setattr(answers, "MAX_ANSWER_BYTES", 10)
    monkeypatch.setattr(answers, "MAX_EVENT_BYTES", 10)
    monkeypatch.setattr(client, "MAX_TEXT_BYTES", 4)
    with canned(Answer(200, {"a": "x" * 100})) as (url, _):
        async with connect(url) as kube:
            assert "answer of more than" in str(await error_of(kube.get("/x")))
            assert "event of more than" in str(await error_of(drain(kube.watch("/x", "1"), [])))
            assert await kube.text("/x") == '{"a"'


@pytest.mark.parametrize(
    ("data", "hang_up", "failure"),
    [
        (b"", True, Failure.CONNECTION),
        (b"SSH-2.0-private\r\n\r\n", True, Failure.PROTOCOL),
        (STREAM + chunk(b"{"), True, Failure.CONNECTION),
        (b"", False, Failure.TIMEOUT),
        (STREAM + chunk(b"{"), False, Failure.TIMEOUT),
    ],
)
async def test_a_broken_or_stalled_answer(data, hang_up, failure):
    async with (
        sending(data, hang_up=hang_up) as (url, _),
        connect(url, request_timeout=60 if hang_up else 0.1) as kube,
    ):
        assert (await error_of(kube.get("/x"))).failure is failure


async def test_https_to_a_plain_port_is_a_tls_failure():
    async with (
        sending(b"HTTP/1.1 400 Bad Request\r\n\r\n") as (url, _),
        connect(url.replace("http", "https")) as kube,
    ):
        assert (await error_of(kube.get("/x"))).failure is Failure.TLS


async def test_a_proxy_is_named_without_its_password_and_does_not_hide_a_refused_address():
    async with sending(b"HTTP/1.1 407 private\r\nContent-Length: 0\r\n\r\n") as (url, _):
        proxy = url.replace("//", "//me:hunter2@")
        access = ClusterAccess(server=url.replace("http", "https"), proxy_url=proxy)
        async with KubeClient(access, LOOPBACK) as kube:
            assert "proxy 127.0.0.1 answered HTTP 407" in str(await error_of(kube.get("/x")))
        access.server = access.server.replace("127.0.0.1", "127.0.0.2")
        async with KubeClient(access, EgressPolicy(allow_only=(ip_network("127.0.0.1"),))) as kube:
            assert (await error_of(kube.get("/x"))).failure is Failure.EGRESS


async def test_a_burst_arrives_in_batches_and_the_watch_ends_with_the_stream():
    burst = event() * 1200 + event(padding="x" * 5_000_000) + event("BOOKMARK")
    async with sending(STREAM + chunk(burst) + END) as (url, _), connect(url) as kube:
        batches = await drain(kube.watch("/x", "1"), [])
    assert [e.type for batch in batches for e in batch] == ["ADDED"] * 1201 + ["BOOKMARK"]
    assert 1 < max(map(len, batches)) <= 500


async def test_a_silent_watch_ends_and_hangs_up():
    async with (
        sending(STREAM + chunk(event())) as (url, over),
        connect(url, idle_timeout=0.1) as kube,
    ):
        assert len(await drain(kube.watch("/x", "1"), [])) == 1
        await over.wait()


async def test_closing_a_watch_hangs_up():
    async with sending(STREAM + chunk(event())) as (url, over), connect(url) as kube:
        watch = kube.watch("/x", "1")
        assert len(await anext(watch)) == 1
        await watch.aclose()
        await over.wait()


@pytest.mark.parametrize(
    ("last", "failure"),
    [
        (b'{"type":"ERROR","object":{"kind":"Status","code":410}}\n', Failure.EXPIRED),
        (b'{"type":"ERROR","object":{"message":"private"}}\n', Failure.PROTOCOL),
        (b'{"type":"ADDED","object":{}}\n', Failure.PROTOCOL),
        (b'{"type":"ADDED","private', Failure.PROTOCOL),
    ],
)
async def test_events_before_an_error_are_delivered(last, failure):
    batches = []
    async with sending(STREAM + chunk(event() + last) + END) as (url, _), connect(url) as kube:
        assert (await error_of(drain(kube.watch("/x", "1"), batches))).failure is failure
    assert [len(batch) for batch in batches] == [1]


async def test_a_watch_that_is_cut_off_is_an_error():
    async with sending(STREAM + chunk(event()), hang_up=True) as (url, _), connect(url) as kube:
        assert (await error_of(drain(kube.watch("/x", "1"), []))).failure is Failure.CONNECTION
