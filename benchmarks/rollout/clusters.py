"""One real control plane that passes for many clusters.

A proxy takes the bearer token as the name of a namespace, and shows that one as `NAMESPACE`. The
names are equally long, so even protobuf stays valid.
"""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from adapters.toolchain import ETCD, kubernetes_program, locate
from benchmarks.served import free_port, served
from entities.built_clusters.pki import issue_leaf, new_authority
from entities.clusters.kubeconfig import ClusterAccess

NAMESPACE = "shop-xxxx"
MAX_CLUSTERS = 10_000
_KUBERNETES, _ADMIN = "1.34.3", "bench-admin"
_ACROSS_NAMESPACES = re.compile(
    r"^(/api/v1|/apis/[^/]+/[^/]+)/(configmaps|secrets|services|deployments|replicasets|events)$"
)


@dataclass(frozen=True)
class Clusters:
    url: str
    authority: str
    upstream: aiohttp.ClientSession

    async def add(self, number: int) -> str:
        """Returns its kubeconfig."""
        name = f"shop-{number:04}"
        body = {"metadata": {"name": name}}
        async with self.upstream.post("/api/v1/namespaces", json=body, raise_for_status=True):
            access = ClusterAccess(
                server=self.url, certificate_authority=self.authority, token=name
            )
        return access.to_kubeconfig()

    async def count(self, release: str, version: str) -> int:
        """How many have that version of the chart under that name."""
        query = {"fieldSelector": f"metadata.name={release}"}
        async with self.upstream.get("/api/v1/configmaps", params=query) as answer:
            return sum(it["data"]["version"] == version for it in (await answer.json())["items"])

    async def forward(self, request: web.BaseRequest) -> web.StreamResponse:
        own = request.headers["Authorization"].removeprefix("Bearer ")
        path = _ACROSS_NAMESPACES.sub(rf"\1/namespaces/{NAMESPACE}/\2", request.path)
        url = URL.build(path=path.replace(NAMESPACE, own), query=request.query)
        body = (await request.read()).replace(NAMESPACE.encode(), own.encode())
        asked = {
            it: request.headers[it] for it in ("Accept", "Content-Type") if it in request.headers
        }
        async with self.upstream.request(
            request.method, url, headers=asked, data=body or None
        ) as answer:
            kept = ("Content-Type", "Cache-Control", "ETag", "Vary")
            headers = {it: answer.headers[it] for it in kept if it in answer.headers}
            response = web.StreamResponse(status=answer.status, headers=headers)
            with suppress(ConnectionError, aiohttp.ClientError):
                await response.prepare(request)
                if "watch" in request.query:
                    async for line in answer.content:
                        await response.write(line.replace(own.encode(), NAMESPACE.encode()))
                else:
                    content = await answer.read()
                    await response.write(content.replace(own.encode(), NAMESPACE.encode()))
            return response


@asynccontextmanager
async def open_clusters(folder: Path) -> AsyncIterator[Clusters]:
    authority = new_authority("bench")
    leaf = issue_leaf(authority, "server", timedelta(days=1), names=["127.0.0.1"])
    etcd, peer, port, front = (free_port() for _ in range(4))
    url = f"https://127.0.0.1:{port}"
    admin = ClusterAccess(server=url, certificate_authority=authority.certificate, token=_ADMIN)
    files = {
        "tls.crt": leaf.certificate,
        "tls.key": leaf.key,
        "tokens": f"{_ADMIN},admin,admin,system:masters\n",
        "kubeconfig": admin.to_kubeconfig(),
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    certificate, key = folder / "tls.crt", folder / "tls.key"
    async with AsyncExitStack() as stack:

        async def start(program: str, at: int, *flags: str) -> None:
            wanted = ETCD if program == "etcd" else kubernetes_program(program, _KUBERNETES)
            command = [str(await locate(wanted)), *flags]
            await stack.enter_async_context(served(program, command, at, {}))

        await start(
            *("etcd", etcd, "--unsafe-no-fsync", f"--listen-peer-urls=http://127.0.0.1:{peer}"),
            *(f"--{it}-client-urls=http://127.0.0.1:{etcd}" for it in ("listen", "advertise")),
        )
        serving = [
            *("--bind-address=127.0.0.1", f"--tls-cert-file={certificate}"),
            f"--tls-private-key-file={key}",
        ]
        await start(
            "kube-apiserver",
            port,
            *(f"--secure-port={port}", *serving),
            f"--etcd-servers=http://127.0.0.1:{etcd}",
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--authorization-mode=RBAC", f"--token-auth-file={folder / 'tokens'}"),
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            *(f"--service-account-{it}-file={key}" for it in ("key", "signing-key")),
        )
        trusting = ssl.create_default_context(cadata=authority.certificate)
        upstream = await stack.enter_async_context(
            aiohttp.ClientSession(
                url,
                connector=aiohttp.TCPConnector(ssl=trusting, limit=0),
                headers={"Authorization": f"Bearer {_ADMIN}"},
                timeout=aiohttp.ClientTimeout(),
            )
        )
        await _until_ready(upstream)
        manager = free_port()
        await start(
            "kube-controller-manager",
            manager,
            *(f"--secure-port={manager}", *serving),
            *(f"--kubeconfig={folder / 'kubeconfig'}", "--leader-elect=false"),
            *("--controllers=deployment-controller,replicaset-controller", "--kube-api-qps=200"),
        )
        clusters = Clusters(f"https://127.0.0.1:{front}", authority.certificate, upstream)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        proxy = web.Server(clusters.forward, handler_cancellation=True, access_log=None)
        loop = asyncio.get_running_loop()
        stack.callback((await loop.create_server(proxy, "127.0.0.1", front, ssl=tls)).close)
        yield clusters


async def _until_ready(upstream: aiohttp.ClientSession) -> None:
    async with asyncio.timeout(300):
        while True:
            async with upstream.get("/readyz") as answer:
                if answer.ok:
                    return
            await asyncio.sleep(0.2)
