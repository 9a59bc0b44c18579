"""Finding the end of an HTTP answer, on a connection that the API server may keep open."""

import asyncio
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self

from .messages import END, split_head
from .pipes import CHUNK, Pipe

_STATUS_LINE = re.compile(r"HTTP/1\.[01] ([1-5]\d\d)( .*)?")
_CHUNK_LINE = re.compile(rb"([0-9a-fA-F]{1,16})(;.*)?\r\n")
_WITHOUT_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)

BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)
"""What reading an answer raises."""


@dataclass(frozen=True, repr=False)
class Answer:
    head: bytes
    line: str
    status: int
    headers: tuple[tuple[str, str], ...]

    @classmethod
    async def read(cls, reader: asyncio.StreamReader) -> Self:
        """The head of the final answer, after any interim ones."""
        while True:
            head = await reader.readuntil(END)
            line, headers = split_head(head)
            if not (found := _STATUS_LINE.fullmatch(line)):
                raise ValueError("not an HTTP answer")
            status = int(found[1])
            if status >= HTTPStatus.OK or status == HTTPStatus.SWITCHING_PROTOCOLS:
                return cls(head, line, status, headers)

    async def pass_on(self, reader: asyncio.StreamReader, client: Pipe) -> bool:
        """As the last that `client` gets. True if the connection can take another request."""
        lines = [f"{name}: {value}" for name, value in self.headers if name != "connection"]
        head = "\r\n".join([self.line, *lines, "connection: close"]).encode("latin-1") + END
        fields = dict(self.headers)
        encoding, length = fields.get("transfer-encoding"), fields.get("content-length")
        if self.status in _WITHOUT_BODY or (length == "0" and not encoding):
            await client.write(head)
        elif length and not encoding:
            await _copy(reader, client, int(length), before=head)
        elif encoding == "chunked":
            await client.write(head)
            await _copy_chunks(reader, client)
        else:
            await client.write(head)
            while data := await reader.read(CHUNK):
                await client.write(data)
            return False
        return self.line.startswith("HTTP/1.1") and "connection" not in fields


async def _copy_chunks(reader: asyncio.StreamReader, client: Pipe) -> None:
    while True:
        line = await reader.readuntil(b"\r\n")
        if not (found := _CHUNK_LINE.fullmatch(line)):
            raise ValueError("not a chunk")
        if not (size := int(found[1], 16)):
            break
        await _copy(reader, client, size + len(b"\r\n"), before=line)
    # Trailers, up to an empty line.
    while line != b"\r\n":
        await client.write(line)
        line = await reader.readuntil(b"\r\n")
    await client.write(line)


async def _copy(reader: asyncio.StreamReader, client: Pipe, size: int, before: bytes) -> None:
    """`before` goes in one frame with the first part."""
    while size:
        if not (data := await reader.read(min(size, CHUNK))):
            raise EOFError
        await client.write(before + data)
        size, before = size - len(data), b""
