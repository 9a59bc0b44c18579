"""The API on a loopback port in the test's own process, and a `graphql-transport-ws` client."""

import asyncio
import json
import socket
from collections import defaultdict
from contextlib import asynccontextmanager, nullcontext
from itertools import count

import pytest
import uvicorn
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from app.http.application import create_application
from app.settings.settings import Settings

CHANGES = """subscription ($kind: RecordKind!, $name: String, $cluster: String) {
  infra_recordChanges(kind: $kind, name: $name, clusterName: $cluster) { type name clusterName }
}"""


@asynccontextmanager
async def listening(backend, **settings):
    """Yields the WebSocket's URL."""
    application = create_application(backend, Settings(**settings))
    config = uvicorn.Config(application, lifespan="off", log_config=None, proxy_headers=False)
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}/graphql"
        serving = asyncio.ensure_future(server.serve([listener]))
        try:
            yield url
        finally:
            server.should_exit = True
            await serving


@pytest.fixture(scope="module")
async def url(backend):
    async with listening(backend) as it:
        yield it


class Client:
    def __init__(self, websocket):
        self.websocket, self._ids, self._unread = websocket, count(), defaultdict(list)

    async def send(self, type_, **fields):
        await self.websocket.send(json.dumps({"type": type_, **fields}))

    async def receive(self, id_=None):
        """The next message of one operation, or of the connection itself."""
        async with asyncio.timeout(60):
            while not self._unread[id_]:
                message = json.loads(await self.websocket.recv())
                self._unread[message.get("id")].append(message)
        return self._unread[id_].pop(0)

    async def start(self, query, /, **variables):
        id_ = str(next(self._ids))
        await self.send("subscribe", id=id_, payload={"query": query, "variables": variables})
        return id_

    async def next(self, id_):
        """The value of the only root field."""
        message = await self.receive(id_)
        assert (message["type"], [*message["payload"]]) == ("next", ["data"]), message
        (value,) = message["payload"]["data"].values()
        return value

    async def subscribe(self, query, /, **variables):
        """Returns once the subscription is live."""
        id_ = await self.start(query, **variables)
        assert (await self.next(id_))["type"] == "RESYNC"
        return id_

    async def refusal(self, query, /, **variables):
        message = await self.receive(await self.start(query, **variables))
        assert message["type"] == "error", message
        return message["payload"]

    async def closing(self):
        """The close code and reason."""
        with pytest.raises(ConnectionClosed) as closed:
            await self.receive("no such operation")
        return closed.value.rcvd.code, closed.value.rcvd.reason


@asynccontextmanager
async def opened(url, headers=None, **options):
    options = {"subprotocols": ["graphql-transport-ws"], "proxy": None} | options
    async with connect(url, additional_headers=headers, **options) as websocket:
        yield Client(websocket)


@asynccontextmanager
async def connected(url, api, **options):
    async with opened(url, **options) as client:
        await client.send("connection_init", payload=api.headers)
        assert await client.receive() == {"type": "connection_ack"}
        yield client
