"""The adapter's own TLS transport, against the standard library's."""

import asyncio
import secrets
import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.kubernetes.credentials import load_identity
from adapters.kubernetes.lean_tls import _Tls
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from tests.support.pki import Authority

AUTHORITY = Authority()


@asynccontextmanager
async def client_of(handle, version=ssl.TLSVersion.TLSv1_3, **access):
    context, identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), AUTHORITY.server("127.0.0.1")
    context.maximum_version = version
    load_identity(context, identity.certificate_pem, identity.key_pem)
    loop = asyncio.get_running_loop()
    async with await loop.create_server(web.Server(handle), "127.0.0.1", 0, ssl=context) as server:
        url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        fields = {"server": url, "certificate_authority": AUTHORITY.pem} | access
        async with KubeClient(ClusterAccess(**fields), EgressPolicy(allow_loopback=True)) as kube:
            yield kube


async def echo(request):
    return web.Response(body=await request.content.read())


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_bodies_of_any_size_pass_both_ways_on_one_connection(version, monkeypatch):
    made, connection_made = [], _Tls.connection_made
    monkeypatch.setattr(_Tls, "connection_made", lambda *a: made.append(connection_made(*a)))
    async with client_of(echo, version) as kube:
        for size in (1, 2048, 8192, 2_000_000):
            body = {"text": secrets.token_hex(size)}
            assert await kube.create("/echo", body) == body
    assert len(made) == 1


@pytest.mark.parametrize(
    ("access", "words"),
    [
        ({"certificate_authority": Authority("other").pem}, "certificate-authority-data"),
        ({"tls_server_name": "other.test"}, "tls-server-name"),
    ],
)
async def test_a_server_that_is_not_trusted_is_sent_no_request(access, words):
    requests = []
    async with client_of(requests.append, **access) as kube:
        with pytest.raises(KubeError, match=words) as raised:
            await kube.get("/version")
    assert (raised.value.failure, requests) == (Failure.TLS, [])


@pytest.mark.parametrize("ending", ["close", "abort"])
async def test_an_answer_that_is_cut_short_is_an_error(ending):
    async def cut(request):
        response = web.StreamResponse(headers={"Content-Length": "100"})
        await response.prepare(request)
        await response.write(b"{}")
        getattr(request.transport, ending)()
        return response

    async with client_of(cut) as kube:
        with pytest.raises(KubeError) as raised:
            await kube.get("/version")
    assert raised.value.failure is Failure.CONNECTION
