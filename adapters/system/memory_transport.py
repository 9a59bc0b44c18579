"""A connection between two protocols of this process, which needs no socket and no extra task."""

import asyncio


def connect_in_memory(one: asyncio.Protocol, other: asyncio.Protocol) -> None:
    """What one writes, the other receives at once. While one pauses reading, the other is told to
    pause writing. Closing either end closes both."""
    connected = [one, other]
    one.connection_made(_MemoryTransport(other, connected))
    other.connection_made(_MemoryTransport(one, connected))


class _MemoryTransport(asyncio.Transport):
    def __init__(self, peer: asyncio.Protocol, connected: list[asyncio.Protocol]) -> None:
        """Both ends share `connected`, which is empty once either has closed."""
        super().__init__()
        self._peer, self._connected = peer, connected
        self._is_paused = False

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._connected:
            self._peer.data_received(bytes(data))

    def pause_reading(self) -> None:
        if self._connected and not self._is_paused:
            self._is_paused = True
            self._peer.pause_writing()

    def resume_reading(self) -> None:
        if self._connected and self._is_paused:
            self._is_paused = False
            self._peer.resume_writing()

    def is_closing(self) -> bool:
        return not self._connected

    def close(self) -> None:
        while self._connected:
            asyncio.get_running_loop().call_soon(self._connected.pop().connection_lost, None)

    def abort(self) -> None:
        self.close()
