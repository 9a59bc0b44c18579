"""A stand-in for an API server that shows each byte that reaches it, and a client as plain."""

import asyncio
import json
import ssl
from base64 import b64encode
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.support.api.operations import kubeconfig_for
from tests.support.pki import Authority

STORED_TOKEN = "the-stored-token-of-the-cluster"
SWITCHING = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n"


@dataclass
class Message:
    line: str
    headers: list
    body: bytes = b""

    @property
    def status(self):
        return int(self.line.split()[1])

    @property
    def json(self):
        return json.loads(self.body)

    def values(self, name):
        return [value for key, value in self.headers if key == name]


@dataclass
class Wire:
    """Either end of a connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def head(self):
        head = await asyncio.wait_for(self.reader.readuntil(b"\r\n\r\n"), 60)
        line, *lines = head.decode().strip().split("\r\n")
        fields = [each.partition(":") for each in lines]
        return Message(line, [(name.lower(), value.strip()) for name, _, value in fields])

    async def chunk(self):
        size = int(await asyncio.wait_for(self.reader.readline(), 60), 16)
        return (await self.reader.readexactly(size + 2))[:-2]

    async def message(self):
        message = await self.head()
        if message.values("transfer-encoding"):
            while part := await self.chunk():
                message.body += part
        for length in message.values("content-length"):
            message.body = await self.reader.readexactly(int(length))
        return message

    async def rest(self):
        """All that arrives until the other end closes."""
        received = b""
        with suppress(ConnectionError):
            while part := await asyncio.wait_for(self.reader.read(2**20), 60):
                received += part
        return received

    def send(self, data):
        self.writer.write(data)

    def send_chunk(self, data):
        self.send(b"%x\r\n%s\r\n" % (len(data), data))


def answer(status=200, body=b"{}", *headers, by_api_server=True):
    """With a body of None, the head of a chunked answer."""
    framing = "Transfer-Encoding: chunked" if body is None else f"Content-Length: {len(body)}"
    lines = [f"HTTP/1.1 {status} X", framing, *headers, *["Audit-Id: 1"] * by_api_server]
    return "\r\n".join([*lines, "", ""]).encode() + (body or b"")


class ScriptedCluster:
    """It answers the server's own checks. Other requests go to `requests`, and get `reply`."""

    def __init__(self, directory):
        self._authority, self._directory = Authority(), directory
        self.uid, self.ignores_impersonation = "first", False
        self.reply = answer()
        """None to leave the connection to the test, which finds it in `held`."""
        self.requests, self.wires, self.held = [], [], asyncio.Queue()
        """`wires` has the connection of each request."""

    async def __aenter__(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self._authority.server("127.0.0.1").write(self._directory, "scripted"))
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls)
        self.url = f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for each in self.wires:
            # Python 3.11.2 cannot abort a TLS transport that was closed twice.
            with suppress(AttributeError):
                each.writer.transport.abort()

    def kubeconfig(self, token=STORED_TOKEN, prefix="", **fields):
        trust = {"certificate-authority-data": b64encode(self._authority.pem.encode()).decode()}
        return kubeconfig_for(self.url + prefix, token, **trust, **fields)

    async def next_held(self):
        return await asyncio.wait_for(self.held.get(), 60)

    async def _serve(self, reader, writer):
        wire = Wire(reader, writer)
        with suppress(OSError, EOFError, ValueError):
            while request := await wire.message():
                if found := self._checked(request):
                    wire.send(answer(200, json.dumps(found).encode()))
                    continue
                self.requests.append(request)
                self.wires.append(wire)
                if self.reply is None:
                    self.held.put_nowait(wire)
                    return
                wire.send(self.reply)
        writer.close()

    def _checked(self, request):
        if "/namespaces/kube-system " in request.line:
            return {"metadata": {"uid": self.uid}}
        if "/selfsubjectreviews?fieldManager" in request.line:
            user = "admin" if self.ignores_impersonation else request.values("impersonate-user")[0]
            return {"status": {"userInfo": {"username": user}}}
        if "?limit=1 " in request.line:
            return {"items": []}
        return None


@dataclass
class RawClient:
    url: str
    """A cluster's, at the proxy."""
    secret: str | None

    def head(self, method, path, *headers):
        signed = [f"Authorization: Bearer {self.secret}"] if self.secret else []
        line = f"{method} {urlsplit(self.url).path}{path} HTTP/1.1"
        return "\r\n".join([line, "Host: proxy", *signed, *headers, "", ""]).encode()

    @asynccontextmanager
    async def sending(self, data):
        wire = Wire(*await asyncio.open_connection("127.0.0.1", urlsplit(self.url).port))
        try:
            wire.send(data)
            yield wire
        finally:
            wire.writer.transport.abort()

    async def call(self, method, path, *headers, body=b""):
        length = [f"Content-Length: {len(body)}"] if body else []
        async with self.sending(self.head(method, path, *headers, *length) + body) as wire:
            return await wire.message()
