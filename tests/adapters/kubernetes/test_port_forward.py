"""A port-forward, against a WebSocket server that sends as fast as it is allowed to."""

import asyncio
from contextlib import closing

from aiohttp import web

from adapters.kubernetes.port_forward import forwarded
from tests.adapters.kubernetes.test_lean_tls import client_of

MIB, PART = 2**20, bytes(2**16)
SIZE = 64 * MIB


async def test_a_slow_reader_holds_the_sender_back():
    sent = received = most_on_the_way = 0

    async def pod(request):
        nonlocal sent
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"], compress=False)
        await socket.prepare(request)
        for channel in (b"\0", b"\1"):
            await socket.send_bytes(channel + (2379).to_bytes(2, "little"))
        while sent < SIZE:
            await socket.send_bytes(b"\0" + PART)
            sent += len(PART)
        await socket.close()
        return socket

    async with client_of(pod) as kube, forwarded(kube, "kube-system", "etcd", 2379) as forward:
        reader, writer = await asyncio.open_unix_connection(forward.socket)
        with closing(writer):
            while part := await reader.read(len(PART)):
                received += len(part)
                most_on_the_way = max(most_on_the_way, sent - received)
                for _ in range(10):
                    await asyncio.sleep(0)

    assert received == SIZE
    # Most of that is in the kernel's buffers.
    assert most_on_the_way < 24 * MIB
