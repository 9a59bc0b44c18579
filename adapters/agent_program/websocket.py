"""A WebSocket client (RFC 6455) for binary messages. The standard library has none."""

import asyncio
import base64
import hashlib
import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from socket import IPPROTO_TCP, TCP_NOTSENT_LOWAT
from typing import Self
from urllib.parse import urlsplit

from .messages import END
from .tunnel import MAX_FRAME, PROTOCOL, TunnelError

_ACCEPT_SALT = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_CONTINUATION, _BINARY, _CLOSE, _PING, _PONG = 0, 2, 8, 9, 10
_FINAL = _MASKED = 0x80
_MAX_REFUSAL = 600
_RETRY_AFTER = re.compile(rb"\r\nretry-after: *(\d{1,9})\r\n", re.IGNORECASE)


class Refused(TunnelError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class WebSocket:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def connect(cls, url: str, tls: ssl.SSLContext, headers: Mapping[str, str]) -> Self:
        parts = urlsplit(url)
        socket = cls(*await asyncio.open_connection(parts.hostname, parts.port or 443, ssl=tls))
        try:
            socket._buffer_little()
            await socket._upgrade(parts.netloc, parts.path, headers)
        except BaseException:
            socket.close()
            raise
        return socket

    def close(self) -> None:
        self._writer.transport.abort()

    async def send(self, message: bytes) -> None:
        await self._write(_BINARY, message)

    async def receive(self) -> bytes:
        message = b""
        while True:
            first, payload = await self._read_frame(MAX_FRAME - len(message))
            opcode = first & 0x0F
            if opcode in (_BINARY, _CONTINUATION):
                message += payload
                if first & _FINAL:
                    return message
            elif opcode == _PING:
                await self._write(_PONG, payload)
            elif opcode == _CLOSE:
                raise TunnelError(f"the server closed the tunnel. {_text(payload[2:])}".strip())
            elif opcode != _PONG:
                raise TunnelError("the server sent a message that is not binary")

    def _buffer_little(self) -> None:
        """On a slow link, frames must wait in the tunnel's queue, where the mirror's go first."""
        self._writer.transport.set_write_buffer_limits(MAX_FRAME)
        # A sandboxed runtime may lack the option, and the tunnel works without it.
        with suppress(OSError):
            plain = self._writer.get_extra_info("socket")
            plain.setsockopt(IPPROTO_TCP, TCP_NOTSENT_LOWAT, MAX_FRAME)

    async def _upgrade(self, host: str, path: str, headers: Mapping[str, str]) -> None:
        key = base64.b64encode(os.urandom(16))
        fields = {
            "host": host,
            "user-agent": "fleetgraph-agent",
            "connection": "Upgrade",
            "upgrade": "websocket",
            "sec-websocket-version": "13",
            "sec-websocket-key": key.decode(),
            "sec-websocket-protocol": PROTOCOL,
            **headers,
        }
        lines = [f"GET {path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
        self._writer.write("\r\n".join(lines).encode() + END)
        try:
            head = await self._reader.readuntil(END)
        except (EOFError, asyncio.LimitOverrunError):
            raise TunnelError("the server did not answer in HTTP") from None
        status = _text(head.partition(b"\r\n")[0]).partition(" ")[2]
        if not status.startswith("101"):
            message = f"the server answered {status}. {await self._refusal()}".strip()
            asked = _RETRY_AFTER.search(head)
            raise Refused(message, int(asked[1]) if asked else 0)
        proof = hashlib.sha1(key + _ACCEPT_SALT, usedforsecurity=False).digest()
        if base64.b64encode(proof) not in head:
            raise TunnelError("the server did not answer as a WebSocket; check any proxy before it")

    async def _refusal(self) -> str:
        with suppress(OSError):
            async with asyncio.timeout(2):
                return _text(await self._reader.read(_MAX_REFUSAL))
        return ""

    async def _read_frame(self, limit: int) -> tuple[int, bytes]:
        try:
            first, size = await self._reader.readexactly(2)
            if size in (126, 127):
                size = int.from_bytes(await self._reader.readexactly(2 if size == 126 else 8))
            if size > max(limit, 125):
                raise TunnelError("the server sent a message that is too long")
            return first, await self._reader.readexactly(size)
        except EOFError:
            raise TunnelError("the connection to the server ended") from None

    async def _write(self, opcode: int, payload: bytes) -> None:
        size, mask = len(payload), os.urandom(4)
        if size < 126:
            length = bytes([_MASKED | size])
        elif size < 2**16:
            length = bytes([_MASKED | 126]) + size.to_bytes(2)
        else:
            length = bytes([_MASKED | 127]) + size.to_bytes(8)
        # As one big number, which is far quicker than a loop over the bytes.
        masked = int.from_bytes(payload) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
        self._writer.write(bytes([_FINAL | opcode]) + length + mask + masked.to_bytes(size))
        await self._writer.drain()


def _text(data: bytes) -> str:
    return "".join(c if c.isprintable() else " " for c in data.decode(errors="replace"))
