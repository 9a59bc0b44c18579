"""What is too large for HTTP, a WebSocket or a tunnel. Each builds an exchange for a server."""

import asyncio
import json
from contextlib import closing, suppress

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from adapters.agent_program import tunnel
from entities.vpns.gateway_protocol import CLUSTER_PATH
from tests.support.api.sample_records import NAME
from tests.support.components import agents, sockets
from tests.system.chaos.oversized.calls import query
from tests.system.chaos.oversized.capped import MIB, Limit

_ISSUE = """mutation ($cluster: String) {
  infra_issueVPNGatewayCredential(clusterName: $cluster, rotate: true) { secret }
}"""


async def _streamed(api, start, piece, size):
    """Sends `piece` after `start` until it has sent `size` bytes of it, or is answered."""
    reader, writer = await asyncio.open_connection("127.0.0.1", api.http.base_url.port)

    async def send():
        writer.write(start.encode())
        block = piece * (2**16 // len(piece))
        with suppress(ConnectionError):
            for sent in range(0, size, len(block)):
                writer.write(block[: size - sent])
                await writer.drain()
                await asyncio.sleep(0)
            writer.write(b"\r\n\r\n")

    with closing(writer):
        sending, answer = asyncio.ensure_future(send()), b""
        try:
            while chunk := await reader.read(2**16):
                answer += chunk
        except ConnectionError:
            answer += b"hung up"
        sending.cancel()
    return answer.decode()


def _head(start, piece):
    return lambda size: lambda api: _streamed(api, start, piece, size)


async def _posted(api, path, body, headers):
    headers = {"Content-Type": "application/json"} | headers
    return (await api.http.post(path, content=body, headers=headers)).text


def _sign_in(size):
    return lambda api: _posted(api, "/auth/session", b"[" * size, {})


def _jwt(size):
    token = f"e30.{'A' * (size - 6)}.a"
    headers = {"Authorization": f"Bearer {token}"}
    return lambda api: _posted(api, "/graphql", query("{ infra_me { role } }"), headers)


def _key(size):
    body = query('mutation { infra_deleteBYOKCluster(name: "none") }')
    return lambda api: _posted(api, "/graphql", body, api.headers | {"Idempotency-Key": "a" * size})


def _report(size):
    async def exchange(api):
        secret = (await api.one(_ISSUE, cluster=NAME))["secret"]
        return await _posted(api, CLUSTER_PATH, b"[" * size, {"Authorization": f"Bearer {secret}"})

    return exchange


def _socket_url(api, path="/graphql"):
    return str(api.http.base_url.copy_with(scheme="ws", path=path))


async def _closed_by(websocket, message):
    try:
        await websocket.send(message)
        while True:
            await websocket.recv()
    except ConnectionClosed as closed:
        return str(closed)


def _message(text):
    """It travels compressed, so a large one is also a bomb."""

    async def exchange(api):
        async with sockets.opened(_socket_url(api)) as client:
            return await _closed_by(client.websocket, text)

    return exchange


def _operations(count):
    async def exchange(api):
        async with sockets.connected(_socket_url(api), api) as client:
            for _ in range(count):
                last = await client.start(sockets.CHANGES, kind="DomainEntry")
            return json.dumps(await client.receive(last))

    return exchange


def _frame(size):
    frame = tunnel.HEADER.pack(tunnel.Frame.DATA, 1) + bytes(size)

    async def exchange(api):
        token = await agents.token_of(api, NAME)
        headers = {
            "Authorization": f"Bearer {token}",
            tunnel.VERSION_HEADER: "1",
            tunnel.CLUSTER_HEADER: "a-cluster",
        }
        options = {"additional_headers": headers, "subprotocols": [tunnel.PROTOCOL], "proxy": None}
        async with connect(_socket_url(api, tunnel.PATH), **options) as link:
            return await _closed_by(link, frame)

    return exchange


_GET = "GET /healthz HTTP/1.1\r\nConnection: close\r\n"
_CHUNKED = (
    "POST /graphql HTTP/1.1\r\nConnection: close\r\nContent-Type: application/json\r\n"
    "Transfer-Encoding: chunked\r\n\r\n"
)
# A reset can overtake the answer, when the server closes with input unread.
_LONG_HEAD = "^HTTP/1.1 431 .*262144 bytes|^hung up"

TRANSPORT = {
    "header": Limit(_head(f"{_GET}A: ", b"a"), MIB // 4, 2048 * MIB, _LONG_HEAD),
    "headers": Limit(_head(f"{_GET}A: a", b"\r\nA: a"), 300_000, 2048 * MIB, _LONG_HEAD),
    "URL": Limit(_head("GET /", b"a"), MIB // 4, 2048 * MIB, _LONG_HEAD),
    "trailer": Limit(_head(f"{_CHUNKED}0\r\nA: ", b"a"), MIB, 2048 * MIB, _LONG_HEAD),
    "sign-in body": Limit(_sign_in, 131_073, 64 * MIB, "131072 bytes"),
    "JWT": Limit(_jwt, 65_537, 250_000, "UNAUTHENTICATED"),
    "idempotency key": Limit(_key, 256, 250_000, "1 to 255"),
    "gateway report": Limit(_report, 524_289, 64 * MIB, "524288 bytes"),
    "socket message": Limit(lambda n: _message(" " * n), 4 * MIB + 1, 32 * MIB, "received 1009"),
    "socket JSON depth": Limit(
        lambda n: _message("[" * n + "1" + "]" * n), 101, 2 * MIB - 1, "100 levels"
    ),
    "socket operations": Limit(_operations, 101, None, "100 operations"),
    "tunnel frame": Limit(_frame, 65_537, 32 * MIB, "other than a frame|received 1009"),
}
