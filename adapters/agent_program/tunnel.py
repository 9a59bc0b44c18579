"""Many streams over one WebSocket. Both ends run this code; only the server opens streams.

A frame is one binary message: a byte for its type, four for its stream, then its payload. A sender
may be `WINDOW` bytes ahead of a stream's reader, so a slow stream holds up no other and neither
end can make the other buffer without bound. Users' streams get only some of the places, and their
frames wait behind those of the mirror and the reconcilers.
"""

import asyncio
import itertools
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Protocol

from .pipes import CHUNK, first_of

PROTOCOL = "tunnel.v1.fleetgraph"
PATH = "/agent/tunnel"
VERSION_HEADER, CLUSTER_HEADER = "x-agent-version", "x-cluster-uid"
UPGRADES_HEADER = "x-agent-carries-upgrades"

HEADER = struct.Struct("!BI")
MAX_FRAME = HEADER.size + CHUNK
MAX_STREAMS, MAX_USER_STREAMS = 512, 384
WINDOW = 4 * CHUNK
HEARTBEAT_SECONDS = 10.0
SILENCE_SECONDS = 35.0
_FIRST_OF_USERS = 2**31
"""Users' streams are numbered from here, which is how the agent knows them."""


class Frame(IntEnum):
    HEARTBEAT = 0
    OPEN = 1
    """The payload is the head of the stream's one HTTP request."""
    DATA = 2
    CREDIT = 3
    """The payload is how many bytes the reader has taken."""
    CLOSE = 4


class TunnelError(OSError):
    pass


class Link(Protocol):
    """A WebSocket. Both calls raise `OSError` once it has ended."""

    async def receive(self) -> bytes: ...

    async def send(self, message: bytes) -> None: ...


class Stream:
    def __init__(self, tunnel: "Tunnel", number: int) -> None:
        self._tunnel, self._number = tunnel, number
        self._unread, self._uncredited, self._credit = bytearray(), 0, WINDOW
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self.ended = asyncio.Event()

    @property
    def _is_open(self) -> bool:
        return not self.ended.is_set()

    async def read(self) -> bytes:
        while self._is_open and not self._unread:
            self._readable.clear()
            await self._readable.wait()
        data = bytes(self._unread)
        self._unread.clear()
        self._uncredited += len(data)
        if self._is_open and self._uncredited >= WINDOW // 4:
            self._tunnel.post(Frame.CREDIT, self._number, self._uncredited.to_bytes(4))
            self._uncredited = 0
        return data

    async def write(self, data: bytes) -> None:
        while data and self._is_open:
            if size := min(len(data), self._credit, CHUNK):
                self._tunnel.post(Frame.DATA, self._number, data[:size])
                self._credit -= size
                data = data[size:]
            else:
                self._writable.clear()
                await self._writable.wait()

    def close(self) -> None:
        if self._is_open:
            self._tunnel.post(Frame.CLOSE, self._number)
            self.end()

    def end(self) -> None:
        self.ended.set()
        self._tunnel.streams.pop(self._number, None)
        self._readable.set()
        self._writable.set()

    def take(self, kind: int, payload: bytes) -> None:
        if kind == Frame.DATA:
            if len(self._unread) + self._uncredited + len(payload) > WINDOW:
                raise TunnelError("the other end sent more than it had credit for")
            self._unread += payload
            self._readable.set()
        elif kind == Frame.CREDIT:
            if len(payload) != 4 or self._credit + int.from_bytes(payload) > WINDOW:
                raise TunnelError("the other end gave credit for bytes that were never sent")
            self._credit += int.from_bytes(payload)
            self._writable.set()
        else:
            self.end()


class Tunnel:
    def __init__(self, link: Link, accept: Callable[[Stream, bytes], None] | None = None) -> None:
        self._link, self._accept = link, accept
        self.streams: dict[int, Stream] = {}
        self._outbox: asyncio.PriorityQueue[tuple[bool, int, bytes]] = asyncio.PriorityQueue()
        self._posted = itertools.count()
        self._latest, self._has_ended = 0, False

    async def run(self) -> None:
        """Until the link ends, falls silent or breaks a rule. Each is an `OSError`."""
        try:
            await first_of(self._receive(), self._send(), self._beat())
        except TimeoutError:
            raise TunnelError(f"the other end was silent for {SILENCE_SECONDS:g} s") from None
        finally:
            self._has_ended = True
            for stream in list(self.streams.values()):
                stream.end()

    @property
    def is_full_for_users(self) -> bool:
        return sum(number >= _FIRST_OF_USERS for number in self.streams) >= MAX_USER_STREAMS

    def open(self, head: bytes, *, for_user: bool = False) -> Stream:
        if self._has_ended:
            raise TunnelError("the agent has just disconnected")
        if len(self.streams) >= MAX_STREAMS:
            raise TunnelError(f"the agent is already serving {MAX_STREAMS} requests")
        if len(head) > CHUNK:
            raise TunnelError(f"the request's headers are longer than {CHUNK} bytes")
        self._latest = (self._latest + 1) % _FIRST_OF_USERS
        number = self._latest + _FIRST_OF_USERS * for_user
        stream = self.streams[number] = Stream(self, number)
        self.post(Frame.OPEN, number, head)
        return stream

    def post(self, kind: Frame, number: int, payload: bytes = b"") -> None:
        frame = HEADER.pack(kind, number) + payload
        self._outbox.put_nowait((number >= _FIRST_OF_USERS, next(self._posted), frame))

    async def _send(self) -> None:
        while True:
            *_, frame = await self._outbox.get()
            async with asyncio.timeout(SILENCE_SECONDS):
                await self._link.send(frame)

    async def _beat(self) -> None:
        while True:
            self.post(Frame.HEARTBEAT, 0)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _receive(self) -> None:
        while True:
            async with asyncio.timeout(SILENCE_SECONDS):
                frame = await self._link.receive()
            if not HEADER.size <= len(frame) <= MAX_FRAME or frame[0] > max(Frame):
                raise TunnelError("the other end sent something other than a frame")
            kind, number = HEADER.unpack_from(frame)
            if kind == Frame.OPEN:
                self._opened(number, frame[HEADER.size :])
            # Frames for a stream that this end has closed may still be on their way.
            elif kind != Frame.HEARTBEAT and (stream := self.streams.get(number)):
                stream.take(kind, frame[HEADER.size :])

    def _opened(self, number: int, head: bytes) -> None:
        if not self._accept or number in self.streams or len(self.streams) >= MAX_STREAMS:
            raise TunnelError("the other end opened a stream that it may not")
        stream = self.streams[number] = Stream(self, number)
        self._accept(stream, head)
