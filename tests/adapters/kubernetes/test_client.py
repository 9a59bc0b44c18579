"""The client against a real API server."""

import asyncio
import json
import os
import socket
import ssl
import tempfile
from contextlib import aclosing, asynccontextmanager, suppress
from uuid import uuid4

import aiohttp
import pytest

from adapters.kubernetes import Failure, KubeClient, KubeError, segment
from adapters.toolchain import locate
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from tests.support.components.programs import KUBECTL
from tests.support.lab.processes import run
from tests.support.pki import Authority
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow
LOOPBACK = EgressPolicy(allow_loopback=True)
NO_CERTIFICATE = {"client_certificate": None, "client_key": None}


@pytest.fixture
def access(control_plane):
    return parse_kubeconfig(control_plane.kubeconfig, None)


@pytest.fixture
async def kube(access):
    async with KubeClient(access, LOOPBACK) as client:
        yield client


@pytest.fixture
async def uid(control_plane):
    return (await control_plane.get_json("namespace", "kube-system"))["metadata"]["uid"]


@pytest.fixture
async def maps(kube):
    """The ConfigMaps of a new namespace."""
    namespace = f"client-{uuid4().hex[:8]}"
    await kube.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
    yield f"/api/v1/namespaces/{namespace}/configmaps"
    await kube.delete(f"/api/v1/namespaces/{namespace}")


def config_map(name, **data):
    metadata = {"name": name, "labels": {"mine": "yes"}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


async def uid_with(access, **changes):
    async with KubeClient(access.model_copy(update=changes), LOOPBACK) as kube:
        return await kube.cluster_uid()


async def error_of(call):
    with pytest.raises(KubeError) as raised:
        await call
    return raised.value


async def test_objects_are_created_applied_patched_and_deleted(kube, maps):
    created = await kube.create(maps, config_map("a", x="1"))
    assert (await error_of(kube.create(maps, config_map("a")))).failure is Failure.CONFLICT
    assert (await error_of(kube.create(maps, config_map("A!")))).failure is Failure.INVALID

    await kube.apply(f"{maps}/a", config_map("a", x="2"))
    await kube.apply(f"{maps}/a", config_map("a", x="3"), dry_run=True)
    await kube.patch(f"{maps}/a", {"data": {"y": "größe 🙂"}})
    assert (await kube.get(f"{maps}/a"))["data"] == {"x": "2", "y": "größe 🙂"}

    stale = {"preconditions": {"resourceVersion": created["metadata"]["resourceVersion"]}}
    assert (await error_of(kube.delete(f"{maps}/a", stale))).failure is Failure.CONFLICT
    await kube.delete(f"{maps}/a", {"preconditions": {"uid": created["metadata"]["uid"]}})
    assert (await error_of(kube.get(f"{maps}/a"))).failure is Failure.NOT_FOUND


async def test_text_and_unknown_api_groups(kube):
    assert await kube.text("/livez") == "ok"
    assert (await error_of(kube.get("/apis/nothing.test/v1/x"))).failure is Failure.NOT_FOUND


async def test_a_list_comes_in_pages_and_a_watch_continues_from_it(kube, maps):
    for name in "abcde":
        await kube.create(maps, config_map(name))
    pages = [page async for page in kube.list_pages(maps, {"limit": 2, "labelSelector": "mine"})]
    assert [item["metadata"]["name"] for page in pages for item in page.items] == list("abcde")
    assert len(pages) == 3

    await kube.create(maps, config_map("big", x="<" * 900_000))
    await kube.patch(f"{maps}/a", {"data": {"x": "1"}})
    await kube.delete(f"{maps}/b")
    seen = []
    async with aclosing(kube.watch(maps, pages[-1].resource_version)) as batches:
        async for batch in batches:
            seen += [(event.type, event.object["metadata"].get("name")) for event in batch]
            if ("DELETED", "b") in seen:
                break
    assert [each for each in seen if each[1] in ("big", "a", "b")] == [
        ("ADDED", "big"),
        ("MODIFIED", "a"),
        ("DELETED", "b"),
    ]


@pytest.mark.parametrize("name", ["", ".", "..", "default/status", "default?x", "%64efault"])
async def test_a_name_cannot_reach_another_path(kube, name):
    with pytest.raises(KubeError) as raised:
        await kube.get(f"/api/v1/namespaces/{segment(name)}")
    assert raised.value.failure in (Failure.INVALID, Failure.NOT_FOUND)


async def test_a_name_with_colons_is_found(kube):
    path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{segment('system:node')}"
    assert (await kube.get(path))["metadata"]["name"] == "system:node"


async def test_failures_are_told_apart(access, control_plane, monkeypatch):
    async def failure(**changes):
        error = await error_of(uid_with(access, **changes))
        assert "hunter2" not in str(error)
        return error.failure

    async def no_such_name(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    assert await failure(certificate_authority=Authority().pem) is Failure.TLS
    assert await failure(certificate_authority=None) is Failure.TLS
    assert await failure(tls_server_name="other.test") is Failure.TLS
    assert await failure(token="hunter2", **NO_CERTIFICATE) is Failure.AUTHENTICATION
    assert await failure(**NO_CERTIFICATE) is Failure.AUTHENTICATION
    assert await failure(impersonate="nobody") is Failure.PERMISSION
    assert await failure(server=f"https://127.0.0.1:{free_port()}") is Failure.CONNECTION
    assert await failure(server=control_plane.url.replace("https", "http")) is Failure.PROTOCOL
    async with KubeClient(access, EgressPolicy()) as kube:
        assert (await error_of(kube.cluster_uid())).failure is Failure.EGRESS
    monkeypatch.setattr(aiohttp.DefaultResolver, "resolve", no_such_name)
    assert await failure(server=control_plane.url.replace("127.0.0.1", "localhost")) is Failure.DNS


async def test_tls_options(access, uid):
    assert await uid_with(access, tls_server_name="localhost") == uid
    assert await uid_with(access, certificate_authority=None, insecure_skip_tls_verify=True) == uid


async def test_without_memfd_the_key_is_encrypted_and_removed(access, uid, monkeypatch, tmp_path):
    written = []
    cleanup = tempfile.TemporaryDirectory.cleanup

    def inspect_then_clean(directory):
        written.extend(path.read_text() for path in tmp_path.rglob("*.pem"))
        cleanup(directory)

    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tempfile.TemporaryDirectory, "cleanup", inspect_then_clean)
    assert await uid_with(access) == uid
    assert ["BEGIN ENCRYPTED PRIVATE KEY" in text for text in written] == [True]
    assert list(tmp_path.iterdir()) == []


@asynccontextmanager
async def tunnel_to(port, tls):
    """A CONNECT proxy that leads only to `port`. Yields its own port and the requests it got."""
    heads = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, upstream_writer), copy(upstream_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1], heads


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_carries_the_calls(access, control_plane, uid, scheme, tmp_path):
    tls = None
    if scheme == "https":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*control_plane.authority.server("127.0.0.1").write(tmp_path, "proxy"))
    async with tunnel_to(control_plane.port, tls) as (port, heads):
        proxy = f"{scheme}://me:p%40ss@127.0.0.1:{port}"
        assert await uid_with(access, proxy_url=proxy, tls_server_name="localhost") == uid
    [head] = heads
    assert head.startswith(f"CONNECT 127.0.0.1:{control_plane.port} ")
    assert "Proxy-Authorization: Basic bWU6cEBzcw==" in head


async def test_kubectl_reads_the_exported_kubeconfig_with_the_same_meaning(access, tmp_path):
    access = access.model_copy(
        update={
            "tls_server_name": "localhost",
            "impersonate": "zoë",
            "impersonate_uid": "42",
            "impersonate_groups": ["a", "b"],
            "impersonate_extra": {"example.test/scope": ["x", "y"]},
        }
    )
    (tmp_path / "config").write_text(access.to_kubeconfig(), encoding="utf-8")
    theirs = await run(
        await locate(KUBECTL),
        *(f"--kubeconfig={tmp_path / 'config'}", "auth", "whoami", "--output=json"),
        env={"HOME": str(tmp_path)},
    )
    async with KubeClient(access, LOOPBACK) as kube:
        ours = await kube.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    assert ours["status"] == json.loads(theirs)["status"]
    assert ours["status"]["userInfo"]["username"] == "zoë"
