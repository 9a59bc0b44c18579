"""The messages and close codes of `graphql-transport-ws`."""

import asyncio
from contextlib import suppress
from enum import IntEnum
from typing import Annotated, Literal

from pydantic import Field
from starlette.websockets import WebSocket, WebSocketDisconnect

from app.http.graphql_request import HttpRefusal, parsed_json
from entities.base import Document, Model
from entities.errors import ApiError, BadInput, RateLimited, Unavailable
from entities.timing import TIMING
from entities.validation import validated
from schema.scalars import encoded

PROTOCOL = "graphql-transport-ws"
_MAX_REASON_BYTES = 123


class CloseCode(IntEnum):
    """Stock clients connect again after `TRY_AGAIN` and `FORBIDDEN`, with fresh credentials."""

    TOO_BIG = 1009
    TRY_AGAIN = 1013
    BAD_MESSAGE = 4400
    NOT_ACKNOWLEDGED = 4401
    FORBIDDEN = 4403
    WRONG_PROTOCOL = 4406
    INIT_TIMEOUT = 4408
    ID_IN_USE = 4409
    SECOND_INIT = 4429
    INTERNAL = 4500


class Close(Exception):
    """Ends the connection."""

    def __init__(self, code: CloseCode, reason: str) -> None:
        self.code, self.reason = code, reason

    @classmethod
    def refusing(cls, error: ApiError) -> "Close":
        may_pass = isinstance(error, RateLimited | Unavailable)
        code = CloseCode.TRY_AGAIN if may_pass else CloseCode.FORBIDDEN
        return cls(code, f"{error.code}: {error}")

    @classmethod
    def too_slow(cls) -> "Close":
        return cls(CloseCode.TRY_AGAIN, "LIMIT_EXCEEDED: The client did not keep up.")


class Message(Model):
    type: Literal["connection_init", "ping", "pong", "subscribe", "complete"]
    id: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    payload: Document | None = None


class Subscribe(Model):
    query: str
    operation_name: str | None = None
    variables: Document | None = None


class Socket:
    def __init__(self, websocket: WebSocket, max_bytes: int) -> None:
        self._websocket, self._max_bytes = websocket, max_bytes

    async def receive(self) -> Message:
        frame = await self._websocket.receive()
        if frame["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        data: bytes = frame.get("bytes") or (frame.get("text") or "").encode()
        if len(data) > self._max_bytes:
            limit = f"{self._max_bytes} bytes (FLEETGRAPH_MAX_BODY_BYTES)"
            raise Close(CloseCode.TOO_BIG, f"A message may have {limit}.")
        try:
            message = validated(Message, parsed_json(data, "the message"))
        except HttpRefusal as refused:
            raise Close(CloseCode.BAD_MESSAGE, str(refused.error)) from None
        except BadInput as error:
            raise Close(CloseCode.BAD_MESSAGE, f"Not a message of {PROTOCOL}: {error}") from None
        if message.type in ("subscribe", "complete") and message.id is None:
            raise Close(CloseCode.BAD_MESSAGE, f"A `{message.type}` message needs an `id`.")
        return message

    async def send(self, type_: str, **fields: object) -> None:
        """It waits while the connection's buffers are full, but not for long."""
        text = encoded({"type": type_, **fields}).decode()
        try:
            async with asyncio.timeout(TIMING.socket_stall_timeout):
                await self._websocket.send_text(text)
        except TimeoutError:
            raise Close.too_slow() from None
        except RuntimeError:
            # That is how the server reports a connection that it has failed itself.
            raise WebSocketDisconnect from None

    async def close(self, why: Close) -> None:
        reason = why.reason.encode(errors="replace")[:_MAX_REASON_BYTES].decode(errors="ignore")
        with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
            async with asyncio.timeout(TIMING.socket_stall_timeout):
                await self._websocket.close(why.code, reason)
