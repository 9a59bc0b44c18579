import asyncio
import socket
import ssl
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from starlette.responses import Response

from app.http.listening import certificate, first_byte
from app.http.listening.certificate import IssuedCertificate
from app.http.server import HttpServer
from entities.access.session import NO_ACCOUNT
from entities.base import now
from entities.kubeconfigs.address import PROXY_NAME
from entities.kubeconfigs.authority import PROXY_AUTHORITIES
from services.kubeconfigs.authority import proxy_authority
from tests.support.api.in_process import recycled_backend
from tests.support.waiting import eventually

REQUEST = b"GET / HTTP/1.1\r\nHost: any\r\nConnection: close\r\n\r\n"


@pytest.fixture
async def fresh(mongo_url, tmp_path):
    async with recycled_backend(mongo_url, tmp_path, "an-operator-token") as backend:
        yield backend


@asynccontextmanager
async def replica(backend):
    async def scheme(scope, receive, send):
        await Response(scope["scheme"])(scope, receive, send)

    issued = IssuedCertificate(backend.store, backend.keys)
    server = HttpServer(scheme, None, 1024, asyncio.Event(), issued.context)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()
        finally:
            server.stop(hurry=False)
            await serving


async def ask(address, authority=None):
    """The scheme that the server saw, and its certificate."""
    tls = authority and {"ssl": ssl.create_default_context(cadata=authority)}
    reader, writer = await asyncio.open_connection(
        *address, **(tls | {"server_hostname": PROXY_NAME} if tls else {})
    )
    shown = writer.get_extra_info("peercert")
    writer.write(REQUEST)
    answer = await reader.read()
    writer.close()
    return answer.rpartition(b"\n")[2].decode(), shown


async def test_replicas_answer_tls_from_one_ca_that_is_made_on_first_need(fresh, monkeypatch):
    stored = fresh.store.records(PROXY_AUTHORITIES, NO_ACCOUNT)
    async with replica(fresh) as one, replica(fresh) as other:
        assert (await ask(one), await stored.all({})) == (("http", None), [])
        made = await asyncio.gather(*(proxy_authority(fresh.store, fresh.keys) for _ in range(4)))
        (trusted,) = {each.certificate for each in made}
        first = await ask(one, trusted)
        assert (first[0], (await ask(other, trusted))[0]) == ("https", "https")
        assert await ask(one, trusted) == first

        await stored.set({}, {"expiresAt": now() + timedelta(days=100)})
        monkeypatch.setattr(certificate, "now", lambda: now() + timedelta(days=2))
        assert (await ask(one, trusted))[1]["serialNumber"] != first[1]["serialNumber"]
        assert (await stored.get({})).expires_at > now() + timedelta(days=3000)
        renewed = (await proxy_authority(fresh.store, fresh.keys)).certificate
        assert renewed != trusted
        assert (await ask(other, renewed))[0] == "https"


async def test_only_so_many_connections_may_stay_silent(backend, timing, monkeypatch):
    timing(first_byte=0.01)
    monkeypatch.setattr(first_byte, "MAX_SILENT", 2)
    async with replica(backend) as address:
        silent = [await asyncio.open_connection(*address) for _ in range(5)]
        await eventually(lambda: sum(reader.at_eof() for reader, _ in silent) == 3)
        (reader, writer), (at_the_stop, _) = (it for it in silent if not it[0].at_eof())
        writer.write(REQUEST)
        assert (await reader.read()).endswith(b"\r\n\r\nhttp")
    assert await at_the_stop.read() == b""
    for _, writer in silent:
        writer.close()
