"""A loopback proxy that takes Helm to one cluster, under the egress policy, and nowhere else.

TLS runs from Helm to the cluster, so certificates and `tls-server-name` work as they do without it.
"""

import asyncio
import base64
import secrets
import socket
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

from adapters.kubernetes import Failure, KubeError
from adapters.kubernetes.credentials import tls_context
from adapters.kubernetes.failures import from_network
from adapters.system.tasks import Tasks, race, stop
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy

_CONNECT_SECONDS = 10
_HEAD_SECONDS = 60
_CHUNK = 2**16
_END = b"\r\n\r\n"
_HOP_HEADERS = ("proxy-authorization", "proxy-connection", "connection")


class Tunnel:
    def __init__(self, access: ClusterAccess, policy: EgressPolicy) -> None:
        self._access, self._policy = access, access.egress(policy)
        self._cluster = urlsplit(access.server)
        self._proxy = urlsplit(access.proxy_url) if access.proxy_url else None
        self._connections = Tasks()
        self.password = secrets.token_hex(16)
        self.failure: KubeError | None = None
        """Why the latest attempt to reach the cluster failed, if it did."""

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.url = f"http://helm:{self.password}@{self.address}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        await stop(*self._connections)

    @property
    def kubeconfig(self) -> str:
        return self._access.model_copy(update={"proxy_url": self.url}).to_kubeconfig()

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        connection = self._connections.start(self._serve(reader, writer))
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_HEAD_SECONDS):
                head = await reader.readuntil(_END)
            request, *lines = head.removesuffix(_END).decode("latin-1").split("\r\n")
            method, target, _ = request.split(" ")
            headers = [(k.lower(), v.strip()) for k, _, v in (x.partition(":") for x in lines)]
            url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
            given = dict(headers).get("proxy-authorization", "")
            if not secrets.compare_digest(given.encode(), _basic("helm", self.password).encode()):
                writer.write(_answer("407 Proxy Authentication Required"))
            elif _origin(url) != _origin(self._cluster):
                writer.write(_answer("403 Only the cluster's own address is reachable"))
            elif method == "CONNECT":
                await self._relay(reader, writer, b"", None)
            else:
                await self._forward(method, url, headers, reader, writer)

    async def _forward(
        self,
        method: str,
        url: SplitResult,
        headers: list[tuple[str, str]],
        reader: StreamReader,
        writer: StreamWriter,
    ) -> None:
        length = int(dict(headers).get("content-length", 0))
        await self._relay(reader, writer, self._plain(method, url, headers), length)

    def _plain(self, method: str, url: SplitResult, headers: list[tuple[str, str]]) -> bytes:
        """A request to a cluster without TLS. Each has its own connection, so each is checked."""
        target = url if self._proxy else url._replace(scheme="", netloc="")
        kept = [f"{key}: {value}" for key, value in headers if key not in _HOP_HEADERS]
        return self._head(f"{method} {target.geturl()} HTTP/1.1", *kept, "connection: close")

    def _head(self, *lines: str) -> bytes:
        if self._proxy and self._proxy.username:
            login = _basic(unquote(self._proxy.username), unquote(self._proxy.password or ""))
            lines += (f"Proxy-Authorization: {login}",)
        return "\r\n".join(lines).encode("latin-1") + _END

    async def _relay(
        self, reader: StreamReader, writer: StreamWriter, head: bytes, length: int | None
    ) -> None:
        try:
            far_reader, far_writer = await self._reach(tunnelled=not head)
        except (OSError, KubeError) as error:
            self.failure = (
                error if isinstance(error, KubeError) else from_network(error, self._access)
            )
            writer.write(_answer("502 Bad Gateway"))
            return
        self.failure = None
        with closing(far_writer):
            if head:
                far_writer.write(head)
            else:
                writer.write(b"HTTP/1.1 200 OK" + _END)
            await race(_copy(reader, far_writer, length), _copy(far_reader, writer, None))

    async def _reach(self, *, tunnelled: bool) -> tuple[StreamReader, StreamWriter]:
        # With a proxy, only the proxy's address is seen below.
        self._policy.check_host(self._access.host)
        reader, writer = await self._dial(self._proxy or self._cluster)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                if self._proxy and self._proxy.scheme == "https":
                    context = tls_context(self._access)
                    await writer.start_tls(context, server_hostname=self._proxy.hostname)
                if self._proxy and tunnelled:
                    await self._ask_proxy(reader, writer)
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def _dial(self, url: SplitResult) -> tuple[StreamReader, StreamWriter]:
        _, host, port = _origin(url)
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        failure = OSError("the name has no address")
        for *_, (address, *_) in found:
            try:
                self._policy.check(str(address))
                async with asyncio.timeout(_CONNECT_SECONDS):
                    return await asyncio.open_connection(str(address), port)
            except OSError as error:
                failure = error
        raise failure

    async def _ask_proxy(self, reader: StreamReader, writer: StreamWriter) -> None:
        _, host, port = _origin(self._cluster)
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        writer.write(self._head(f"CONNECT {target} HTTP/1.1", f"Host: {target}"))
        with suppress(EOFError, asyncio.LimitOverrunError):
            if (await reader.readuntil(_END)).partition(b" ")[2].startswith(b"200"):
                return
        raise KubeError(
            Failure.CONNECTION,
            "the proxy did not connect to the API server; check `proxy-url` and its credentials",
        )


async def _copy(reader: StreamReader, writer: StreamWriter, limit: int | None) -> None:
    """Until the end, or until more than `limit` bytes arrive."""
    copied = 0
    # uvloop raises RuntimeError on a write to a closed connection.
    with suppress(OSError, RuntimeError):
        while chunk := await reader.read(_CHUNK):
            copied += len(chunk)
            if limit is not None and copied > limit:
                return
            writer.write(chunk)
            await writer.drain()


def _origin(url: SplitResult) -> tuple[str, str, int]:
    return url.scheme, url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _answer(status: str) -> bytes:
    return f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close".encode() + _END
