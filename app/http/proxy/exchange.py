"""One request to the proxy and its answer, as the client's connection carries them."""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus

from starlette.types import Receive, Scope, Send

from adapters.agent_program.pipes import splice
from adapters.kubernetes.forwarded_answers import Answer
from adapters.kubernetes.forwarding import ANSWER_SECONDS, Body
from app.http.proxy.connection import CONNECTION, ClientConnection
from entities.errors import BadInput
from entities.proxy.activity import MAX_INSPECTED_BYTES
from entities.proxy.headers import ON_EVERY_ANSWER, Headers, has_body

_LAST_BYTES_SECONDS = 2


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send, request_id: str) -> None:
        self._receive, self._send, self.request_id = receive, send, request_id
        self.connection: ClientConnection = scope[CONNECTION]
        self.headers = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope["headers"]]
        self.status: int | None = None
        """Once the answer has begun."""
        self.is_complete = False
        self.inspected: bytes | None = None
        """The request's body, if it was asked for, is short enough, and has been read."""

    async def body(self, *, inspect: bool) -> Body:
        """A short one goes out with its head, and can be sent again if a connection was stale."""
        first, has_more = await self._first_part() if has_body(self.headers) else (b"", False)
        if has_more:
            return self._parts(first, inspect)
        self.inspected = first
        return first or None

    async def pass_on(self, answer: Answer) -> None:
        if answer.pipe:
            self.status = answer.status
            self.connection.switch(self._encoded(answer.headers))
            await splice(self.connection, answer.pipe)
            await self.connection.deliver()
            self.connection.close()
            self.is_complete = True
            return
        await self._start(answer.status, answer.headers)
        while part := await answer.read():
            await self._send({"type": "http.response.body", "body": part, "more_body": True})
        await self._end(b"")

    async def until_client_leaves(self) -> None:
        await self.connection.lost.wait()
        if self.status == HTTPStatus.SWITCHING_PROTOCOLS:
            # What it sent last may still be on its way to the cluster.
            await asyncio.sleep(_LAST_BYTES_SECONDS)

    async def answer(self, status: int, headers: Headers, body: bytes) -> None:
        await self._start(status, headers)
        await self._end(body)

    async def _start(self, status: int, headers: Headers) -> None:
        self.status = status
        if status in (204, 304):
            headers = [each for each in headers if each[0] != "content-length"]
        start = {"status": status, "headers": self._encoded(headers)}
        await self._send({"type": "http.response.start"} | start)

    async def _end(self, body: bytes) -> None:
        await self._send({"type": "http.response.body", "body": body})
        self.is_complete = True

    def _encoded(self, headers: Headers) -> list[tuple[bytes, bytes]]:
        every = (*headers, *ON_EVERY_ANSWER, ("x-request-id", self.request_id))
        return [(name.encode(), value.encode("latin-1", "replace")) for name, value in every]

    async def _first_part(self) -> tuple[bytes, bool]:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._part()
        except TimeoutError:
            raise BadInput.at("", f"The body did not arrive in {ANSWER_SECONDS} s.") from None

    async def _part(self) -> tuple[bytes, bool]:
        message = await self._receive()
        if message["type"] != "http.request":
            # The cluster must not take a part of a body for the whole.
            raise ConnectionResetError
        return message["body"], message["more_body"]

    async def _parts(self, part: bytes, inspect: bool) -> AsyncIterator[bytes]:
        kept, has_more = bytearray(part), True
        yield part
        while has_more:
            part, has_more = await self._part()
            if inspect := inspect and len(kept) + len(part) <= MAX_INSPECTED_BYTES:
                kept += part
                self.inspected = None if has_more else bytes(kept)
            yield part
