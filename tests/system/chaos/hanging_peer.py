"""A server on loopback that takes requests and never answers them."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

from adapters.system.tasks import race, stop
from tests.support.waiting import free_port

MARK = "hanging"


class HangingPeer:
    def __init__(self, healthy_url):
        self._healthy_url = healthy_url
        self.url = None
        self.held = set()
        """The connections whose callers still wait."""
        self.tasks = set()

    async def take(self, reader, writer):
        self.tasks.add(asyncio.current_task())
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            head = await reader.readuntil(b"\r\n\r\n")
            if self._healthy_url and MARK.encode() not in head.lower():
                await self._relay(head, reader, writer)
            else:
                await self._hold(reader, writer)

    async def _hold(self, reader, writer):
        self.held.add(writer)
        try:
            await race(reader.read(), _dawdle(writer) if self._healthy_url else asyncio.Future())
        finally:
            self.held.remove(writer)

    async def _relay(self, head, reader, writer):
        url = urlsplit(self._healthy_url)
        answers, requests = await asyncio.open_connection(url.hostname, url.port)
        with closing(requests):
            requests.write(head)
            await race(_copy(reader, requests), _copy(answers, writer))


async def _dawdle(writer):
    """A header that never ends, so that not even a timeout on reading frees an SDK's thread."""
    writer.write(b"HTTP/1.1 200 OK\r\nX-Wait: ")
    while True:
        await asyncio.sleep(2)
        writer.write(b".")


async def _copy(reader, writer):
    while data := await reader.read(2**16):
        writer.write(data)


@asynccontextmanager
async def hanging_peer(*, tls=None, in_front_of=None):
    """In front of a cloud, it passes on the connections whose first request lacks `MARK`."""
    peer, port = HangingPeer(in_front_of), free_port()
    peer.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
    with closing(await asyncio.start_server(peer.take, "127.0.0.1", port, ssl=tls, backlog=1024)):
        try:
            yield peer
        finally:
            await stop(*peer.tasks)
