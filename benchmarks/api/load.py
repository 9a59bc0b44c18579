"""A closed-loop load generator: each kept-alive connection has one request under way.

It shares the machine with what it measures, so it parses no JSON.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

import httptools

from benchmarks.served import Served

_ANSWER_SECONDS = 120
_HAS_DATA = re.compile(rb'\{\s*"data":\s*\{\s*"\w+":\s*\{')


class BadAnswer(Exception):
    """A server failed, or answered something else than the others. No figure would be valid."""


def require_success(status: int, body: bytes) -> None:
    if status != 200 or not _HAS_DATA.match(body) or b'"errors"' in body:
        shown = body[max(0, body.find(b'"errors"')) :][:500].decode(errors="replace")
        raise BadAnswer(f"it answered with status {status}: {shown}")


class Connection(asyncio.Protocol):
    _transport: asyncio.WriteTransport

    def __init__(self, server: Served) -> None:
        authorization = f"Authorization: Bearer {server.token}\r\n" if server.token else ""
        self._head = (
            f"POST /graphql HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n{authorization}"
            "Content-Type: application/json\r\nContent-Length: "
        ).encode()
        self._parser = httptools.HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self._status: asyncio.Future[int | None] = asyncio.Future()

    async def ask(self, request: bytes) -> bytes:
        if self._transport.is_closing():
            raise BadAnswer("it closed the connection")
        self._chunks, self._status = [], asyncio.Future()
        self._transport.write(b"%b%d\r\n\r\n%b" % (self._head, len(request), request))
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                status = await self._status
        except TimeoutError:
            raise BadAnswer(f"it gave no answer within {_ANSWER_SECONDS} s") from None
        if status is None:
            raise BadAnswer("it closed the connection")
        body = b"".join(self._chunks)
        require_success(status, body)
        return body

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.WriteTransport) -> None:  # type: ignore[override]
        self._transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._status.done():
            self._status.set_result(None)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        if not self._status.done():
            self._status.set_result(self._parser.get_status_code())


@asynccontextmanager
async def connected(
    server: Served, count: int, *, settle: float = 0
) -> AsyncIterator[list[Connection]]:
    loop = asyncio.get_running_loop()
    opened: list[Connection] = []
    try:
        for _ in range(count):
            try:
                _, connection = await loop.create_connection(
                    lambda: Connection(server), "127.0.0.1", server.port
                )
            except OSError:
                output = server.log.read_text()[-2000:]
                raise BadAnswer(f"it no longer listens. It printed:\n{output}") from None
            opened.append(connection)
        # Accepting them must not count towards the first requests.
        await asyncio.sleep(settle)
        yield opened
    finally:
        for connection in opened:
            connection.close()


async def drive(
    connections: Sequence[Connection], requests: Iterator[bytes], seconds: float
) -> list[float]:
    """Each request's latency. Starts none after `seconds`, and waits for those under way."""
    latencies: list[float] = []
    deadline = time.perf_counter() + seconds

    async def keep_asking(connection: Connection) -> None:
        for request in requests:
            start = time.perf_counter()
            await connection.ask(request)
            end = time.perf_counter()
            latencies.append(end - start)
            if end >= deadline:
                return

    try:
        async with asyncio.TaskGroup() as group:
            for connection in connections:
                group.create_task(keep_asking(connection))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return latencies
