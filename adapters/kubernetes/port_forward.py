"""A pod's port as a private socket on this machine.

Each connection is a WebSocket of the protocol `v4.channel.k8s.io`. A message begins with its
channel, 0 for data and 1 for an error, and each channel's first two bytes repeat the port.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import aiohttp

from adapters.kubernetes.client import KubeClient, segment
from adapters.kubernetes.failures import Failure, KubeError
from adapters.system.scratch_directory import scratch_directory
from adapters.system.tasks import Tasks, race, stop

_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = 0, 1
_PORT_BYTES = 2
_PART_BYTES = 2**16


class Forward:
    def __init__(self, kube: KubeClient, namespace: str, pod: str, port: int, socket: Path) -> None:
        self.socket = socket
        self.failure: KubeError | None = None
        """Why a connection ended, which its client cannot know."""
        self._kube, self._port, self._pod = kube, port, f"{namespace}/{pod}"
        self._path = f"/api/v1/namespaces/{segment(namespace)}/pods/{segment(pod)}/portforward"

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                async with self._kube.websocket(self._path, {"ports": self._port}, _PROTOCOL) as it:
                    with suppress(ConnectionError):
                        await race(_send(reader, it), self._receive(it, writer))
            except KubeError as error:
                self._fail(error.failure, error.without_address)

    async def _receive(
        self, socket: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter
    ) -> None:
        begun: set[int] = set()
        async for message in socket:
            if message.type is not aiohttp.WSMsgType.BINARY or not message.data:
                continue
            channel = message.data[0]
            data = message.data[1 if channel in begun else 1 + _PORT_BYTES :]
            begun.add(channel)
            if channel == _DATA:
                writer.write(data)
                await writer.drain()
            elif channel == _ERROR and data:
                return self._fail(Failure.CONNECTION, f"nothing answers on its port {self._port}")
        return None

    def _fail(self, failure: Failure, cause: str) -> None:
        self.failure = KubeError(failure, f"The port-forward to {self._pod} failed: {cause}.")


async def _send(reader: asyncio.StreamReader, socket: aiohttp.ClientWebSocketResponse) -> None:
    while data := await reader.read(_PART_BYTES):
        await socket.send_bytes(bytes([_DATA]) + data)


@asynccontextmanager
async def forwarded(
    kube: KubeClient, namespace: str, pod: str, port: int
) -> AsyncIterator[Forward]:
    connections = Tasks()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.start(forward.carry(reader, writer))

    with scratch_directory("fleetgraph-forward-") as directory:
        forward = Forward(kube, namespace, pod, port, directory / "socket")
        with closing(await asyncio.start_unix_server(accept, forward.socket)):
            try:
                yield forward
            finally:
                await stop(*connections)
