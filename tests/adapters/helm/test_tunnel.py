import asyncio
import ssl
from contextlib import asynccontextmanager, closing, suppress
from ipaddress import ip_network
from urllib.parse import urlsplit

import httpx
import pytest

from adapters.helm import Helm
from adapters.helm.runner import Command, Runner
from adapters.helm.tunnel import Tunnel
from adapters.kubernetes import Failure
from adapters.toolchain import locate
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from tests.adapters.helm.samples import LOOPBACK, SETTINGS, chart, deploy, failure_of
from tests.support.components.canned_http import Answer, canned
from tests.support.components.programs import KUBECTL
from tests.support.lab.processes import Daemon
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow

LIST = Command("list", [], [])


@asynccontextmanager
async def proxy_to(port, tls):
    """A forward proxy that leads to one loopback port whatever it is asked for."""
    heads = []

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while chunk := await reader.read(2**16):
                writer.write(chunk)

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1], heads


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_the_kubeconfig_s_proxy_and_server_name_hold_for_helm(
    access, control_plane, scheme, tmp_path
):
    tls = None
    if scheme == "https":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*control_plane.authority.server("127.0.0.1").write(tmp_path, "proxy"))
    async with proxy_to(control_plane.port, tls) as (port, heads):
        # Nothing listens there, and the certificate does not list the address.
        access.server = f"https://127.0.0.2:{control_plane.port}"
        access.tls_server_name = "localhost"
        access.proxy_url = f"{scheme}://me:p%40ss@127.0.0.1:{port}"
        assert b"NAME" in await Runner(LOOPBACK, None, None).run(access, LIST)
    assert heads[0].startswith(f"CONNECT 127.0.0.2:{control_plane.port} ")
    assert "Proxy-Authorization: Basic bWU6cEBzcw==" in heads[0]


async def test_a_cluster_without_tls_and_under_a_path_works(
    helm, control_plane, namespace, colour, tmp_path
):
    port = free_port()
    server = f"http://127.0.0.1:{port}/under"
    flags = f"--kubeconfig={control_plane.kubeconfig_path}", f"--port={port}", "--api-prefix=/under"
    plain = Daemon(tmp_path / "proxy.log", await locate(KUBECTL), "proxy", *flags)
    try:
        await eventually(lambda: "Starting to serve" in (tmp_path / "proxy.log").read_text())
        async with helm.release(ClusterAccess(server=server), namespace, "demo") as release:
            await deploy(release, chart(SETTINGS), wait=True)
    finally:
        await plain.kill()
    assert await colour() == "grey"


async def test_helm_s_own_connections_obey_the_policy():
    policy = EgressPolicy(allow_only=(ip_network("127.0.0.2"),))
    with canned(Answer(200)) as (url, requests):
        for server in (url, url.replace("http://127.0.0.1", "https://localhost")):
            run = Runner(policy, None, None).run(ClusterAccess(server=server), LIST)
            error = await failure_of(run)
            assert (error.failure, error.permanent) == (Failure.EGRESS, False)
    assert requests == []


async def test_helm_cannot_follow_a_redirect_away_from_the_cluster():
    with (
        canned(Answer(200)) as (elsewhere, strays),
        canned(Answer(307, headers={"Location": elsewhere})) as (url, requests),
    ):
        await failure_of(Runner(LOOPBACK, None, None).run(ClusterAccess(server=url), LIST))
    assert (len(requests) > 0, strays) == (True, [])
    assert "proxy-authorization" not in map(str.lower, requests[0].headers)


async def test_the_tunnel_needs_its_password_and_passes_plain_requests_to_a_proxy():
    server = f"http://127.0.0.1:{free_port()}"
    with canned(Answer(200)) as (proxy, requests):
        access = ClusterAccess(server=server, proxy_url=f"http://me:pw@{urlsplit(proxy).netloc}")
        async with Tunnel(access, LOOPBACK) as tunnel:
            for url, status in [(f"http://{tunnel.address}", 407), (tunnel.url, 200)]:
                async with httpx.AsyncClient(proxy=url, trust_env=False) as client:
                    assert (await client.put(f"{server}/a?b", content="c")).status_code == status
    [request] = requests
    assert (request.target, request.body) == (f"{server}/a?b", b"c")
    assert request.headers["Proxy-Authorization"] == "Basic bWU6cHc="


async def test_an_unreachable_cluster_is_not_permanent():
    access = ClusterAccess(server=f"https://127.0.0.1:{free_port()}", token="hunter2")
    async with Helm(LOOPBACK).release(access, "a", "demo") as release:
        for call in (
            release.state(),
            release.uninstall(wait=False, timeout=9),
            deploy(release, chart(SETTINGS)),
            Runner(LOOPBACK, None, None).run(access, LIST),
        ):
            error = await failure_of(call)
            assert (error.failure, error.permanent) == (Failure.CONNECTION, False)
            assert "127.0.0.1" not in str(error)


async def test_helms_own_error_does_not_quote_the_clusters_address(access):
    untrusted = access.model_copy(update={"certificate_authority": None})
    error = await failure_of(Runner(LOOPBACK, None, None).run(untrusted, LIST))
    assert "certificate" in str(error)
    assert "127.0.0.1" not in str(error)
