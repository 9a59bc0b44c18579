import asyncio
import socket
from contextlib import closing

import pytest
from starlette.requests import Request
from starlette.responses import Response

from app.http.header_limit import MAX_HEAD_BYTES
from app.http.server import HttpServer

GET = b"GET / HTTP/1.1\r\n"
FULL = b"a" * MAX_HEAD_BYTES


async def count_the_body(scope, receive, send):
    body = await Request(scope, receive).body()
    await Response(f"{len(body)} bytes;")(scope, receive, send)


@pytest.fixture(scope="module")
async def port():
    server = HttpServer(count_the_body, None, 1024, asyncio.Event())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        yield listener.getsockname()[1]
        server.stop(hurry=True)
        await serving


async def answers(port, *requests, until):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    found = []
    with closing(writer):
        for request in requests:
            writer.write(request)
            found.append(await asyncio.wait_for(reader.readuntil(until), 30))
    return found


@pytest.mark.parametrize("start", [b"GET /", GET + b"A: ", GET + b"A: a\r\n" * 40_000], ids=len)
async def test_a_head_is_refused_at_the_limit_without_waiting_for_its_end(port, start):
    request = start.ljust(MAX_HEAD_BYTES + 1, b"a")
    (answer,) = await answers(port, request, until=b"262144 bytes.")
    assert answer.startswith(b"HTTP/1.1 431 ")


async def test_neither_bodies_nor_earlier_requests_count(port):
    head = b"POST / HTTP/1.1\r\nContent-Length: %d\r\nA: %s\r\n\r\n" % (len(FULL) * 3, FULL[100:])
    found = await answers(port, *[head + FULL * 3] * 3, until=b";")
    assert [each.endswith(b"\r\n786432 bytes;") for each in found] == [True] * 3
