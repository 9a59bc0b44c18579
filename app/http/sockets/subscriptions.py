"""Subscriptions and queries over a WebSocket, with `graphql-transport-ws`."""

import asyncio
from contextlib import ExitStack, suppress
from functools import partial

from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from adapters.system.tasks import race
from adapters.telemetry import served
from app.http.addresses import configured_addresses, sender_of
from app.http.credentials import socket_credentials
from app.http.gate import Gate
from app.http.messages import error_response
from app.http.sockets.operations import Operations
from app.http.sockets.protocol import PROTOCOL, Close, CloseCode, Message, Socket
from app.settings.settings import Settings
from entities.errors import ApiError
from entities.timing import TIMING
from schema.errors import internal
from schema.execution import Executor
from services.access.revocation import AccessWatch, RightsChanged
from services.backend import Backend


def routes(backend: Backend, executor: Executor, settings: Settings, gate: Gate) -> list[BaseRoute]:
    endpoint = _Endpoint(backend, executor, settings, gate)
    return [WebSocketRoute(path, endpoint.handle) for path in ("/graphql", "/query")]


class _Endpoint:
    def __init__(
        self, backend: Backend, executor: Executor, settings: Settings, gate: Gate
    ) -> None:
        self._gate = gate
        self._backend, self._executor = backend, executor
        self._watch = AccessWatch(backend.authenticator)
        self._addresses = configured_addresses(settings)
        self._max_bytes = settings.max_body_bytes
        self._public_url = str(settings.public_url) if settings.public_url else None

    async def handle(self, websocket: WebSocket) -> None:
        with ExitStack() as slot:
            try:
                # Sockets that have not signed in share one account's limit.
                slot.enter_context(self._gate.sockets.held_by(None))
            except ApiError as error:
                with suppress(WebSocketDisconnect, RuntimeError, OSError):
                    await websocket.send_denial_response(error_response(error))
            else:
                await self._serve(websocket, slot)

    async def _serve(self, websocket: WebSocket, slot: ExitStack) -> None:
        is_offered = PROTOCOL in websocket.scope["subprotocols"]
        await websocket.accept(PROTOCOL if is_offered else None)
        socket, request_id = Socket(websocket, self._max_bytes), served.request_id()
        try:
            if not is_offered:
                raise Close(CloseCode.WRONG_PROTOCOL, f"Ask for the subprotocol {PROTOCOL}.")
            await self._serve_connection(websocket, socket, request_id, slot)
        except WebSocketDisconnect:
            pass
        except Close as why:
            await socket.close(why)
        except ApiError as error:
            await socket.close(Close.refusing(error))
        except Exception as error:
            await socket.close(Close(CloseCode.INTERNAL, internal(error, request_id)["message"]))

    async def _serve_connection(
        self, websocket: WebSocket, socket: Socket, request_id: str, slot: ExitStack
    ) -> None:
        init = await _first_message(socket)
        secret, account = socket_credentials(websocket, init.payload or {}, self._public_url)
        check = partial(self._backend.authenticator.authenticate, secret, account, request_id)
        caller = await self._gate.checked(websocket, secret, check)
        with self._gate.work_for(caller):
            slot.close()
            slot.enter_context(self._gate.sockets.held_by(caller.account))
        served.note_caller(caller.account, caller.author.user_id)
        await socket.send("connection_ack")
        sender = partial(sender_of, websocket, secret, self._addresses)
        operations = Operations(socket, self._backend, self._executor, self._gate, caller, sender)
        await race(
            _take_messages(socket, operations),
            operations.supervise(),
            self._watch_access(secret, account, operations),
        )

    async def _watch_access(self, secret: str, account: str | None, operations: Operations) -> None:
        while True:
            try:
                await self._watch.raise_when_lost(secret, account, operations.caller)
            except RightsChanged as changed:
                if not operations.may_go_on_as(changed.caller):
                    raise
                operations.caller = changed.caller


async def _first_message(socket: Socket) -> Message:
    try:
        async with asyncio.timeout(TIMING.socket_init_timeout):
            message = await _next_message(socket)
    except TimeoutError:
        raise Close(CloseCode.INIT_TIMEOUT, "Connection initialisation timeout") from None
    if message.type != "connection_init":
        raise Close(CloseCode.NOT_ACKNOWLEDGED, "Unauthorized: send connection_init first.")
    return message


async def _take_messages(socket: Socket, operations: Operations) -> None:
    while True:
        message = await _next_message(socket)
        if message.type == "connection_init":
            raise Close(CloseCode.SECOND_INIT, "Too many initialisation requests")
        assert message.id
        if message.type == "subscribe":
            await operations.start(message.id, message.payload or {})
        else:
            await operations.complete(message.id)


async def _next_message(socket: Socket) -> Message:
    """Pings and pongs are dealt with on the way."""
    while (message := await socket.receive()).type in ("ping", "pong"):
        if message.type == "ping":
            await socket.send("pong")
    return message
