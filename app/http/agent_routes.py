"""What agents call: their program, and the tunnel."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from adapters.agent_program import tunnel
from adapters.agent_program.tunnel import TunnelError
from app.http.gate import Gate
from app.http.messages import status_of
from entities.agents.bundle import MANIFEST_PATH, PROGRAM_PATH, AgentBundle
from entities.errors import (
    ApiError,
    BadInput,
    Conflict,
    LimitExceeded,
    Unauthenticated,
    Unsupported,
)
from services.agents.setup import offered_bundle
from services.agents.sign_in import Greeting, cluster_id_of, sign_in
from services.backend import Backend

log = structlog.get_logger()

_STATUSES = {Unauthenticated: 401, Unsupported: 404, Conflict: 409, LimitExceeded: 429}
_GONE = (WebSocketDisconnect, RuntimeError, OSError)
_MAX_CLOSE_REASON = 123


def routes(backend: Backend, gate: Gate) -> list[BaseRoute]:
    def download(path: str, media_type: str, content: Callable[[AgentBundle], bytes]) -> Route:
        async def respond(_: Request) -> Response:
            try:
                body = content(offered_bundle(backend.agent_bundle))
            except Unsupported as error:
                return _refusal(error)
            # A cached copy would fail the checksum of the next version.
            return Response(body, headers={"Cache-Control": "no-store"}, media_type=media_type)

        return Route(path, respond)

    return [
        download(MANIFEST_PATH, "application/json", lambda bundle: bundle.manifest),
        download(PROGRAM_PATH, "application/zip", lambda bundle: bundle.program),
        Route(tunnel.PATH, _not_upgraded),
        WebSocketRoute(tunnel.PATH, partial(_serve_tunnel, backend, gate)),
    ]


class _Link:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket

    async def receive(self) -> bytes:
        message = await self._socket.receive()
        if message["type"] != "websocket.receive":
            raise TunnelError("the connection ended")
        return bytes(message.get("bytes") or b"")

    async def send(self, message: bytes) -> None:
        try:
            await self._socket.send_bytes(message)
        except _GONE:
            raise TunnelError("the connection ended") from None


async def _serve_tunnel(backend: Backend, gate: Gate, socket: WebSocket) -> None:
    try:
        greeting = _greeting(socket)
        check = partial(cluster_id_of, backend, greeting.token)
        with gate.work_as(f"agent:{await gate.checked(socket, greeting.token, check)}"):
            connection = await sign_in(backend, greeting)
    except ApiError as error:
        with suppress(*_GONE):
            await socket.send_denial_response(_refusal(error))
        return
    known = log.bind(account=connection.account_name, cluster=connection.cluster_name)
    known.info("an agent connected", version=connection.version)
    try:
        await backend.connector.tunnels.hold(connection, partial(_accept, socket))
    except OSError as error:
        known.info("an agent's tunnel ended", cause=str(error))
        with suppress(*_GONE):
            await socket.close(reason=str(error)[:_MAX_CLOSE_REASON])


async def _accept(socket: WebSocket) -> _Link:
    try:
        await socket.accept(tunnel.PROTOCOL)
    except _GONE:
        raise TunnelError("the connection ended") from None
    return _Link(socket)


def _greeting(socket: WebSocket) -> Greeting:
    if tunnel.PROTOCOL not in socket.scope["subprotocols"]:
        raise BadInput.at(
            "", f"This server speaks {tunnel.PROTOCOL}. Run the agent's setup commands again."
        )
    return Greeting(
        token=socket.headers.get("authorization", "").removeprefix("Bearer "),
        version=socket.headers.get(tunnel.VERSION_HEADER, ""),
        cluster_uid=socket.headers.get(tunnel.CLUSTER_HEADER, ""),
        carries_upgrades=tunnel.UPGRADES_HEADER in socket.headers,
        arrived_at=socket.scope["server"][0],
    )


async def _not_upgraded(_: Request) -> Response:
    advice = "This is a WebSocket. A proxy before the server must pass the Upgrade header on."
    return PlainTextResponse(advice, 426, {"Upgrade": "websocket"})


def _refusal(error: ApiError) -> Response:
    return PlainTextResponse(str(error), *status_of(error, _STATUSES))
