"""Gives a request its id, and shows it to the metrics, the traces and the request log."""

from collections.abc import Awaitable, Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adapters.telemetry.served import Served, current, watchers

_Handler = Callable[[Request], Awaitable[Response]]
_STARTS = ("http.response.start", "websocket.accept", "websocket.http.response.start")
_SWITCHING_PROTOCOLS = 101


def as_operation(handle: _Handler) -> _Handler:
    """For the GraphQL endpoint, which sets the header itself."""

    async def serve(request: Request) -> Response:
        with Served(traceparent=traceparent(request.scope)) as served:
            response = await handle(request)
            served.status = response.status_code
            return response

    return serve


def socket_operation() -> Served:
    """It has an id of its own, and continues the trace of the request that opened the socket."""
    if (connection := current()) is None:
        return Served()
    served = Served(traceparent=connection.traceparent)
    served.account, served.user = connection.account, connection.user
    return served


def identified(*routes: BaseRoute) -> list[BaseRoute]:
    """Route by route, because a middleware would be in the way of every query."""
    for route in routes:
        assert isinstance(route, Route | WebSocketRoute)
        route.app = partial(_serve, route.app, route.path)
    return list(routes)


async def _serve(app: ASGIApp, route: str, scope: Scope, receive: Receive, send: Send) -> None:
    with Served(route, traceparent(scope)) as served:

        async def send_with_id(message: Message) -> None:
            if message["type"] in _STARTS:
                served.status = message.get("status", _SWITCHING_PROTOCOLS)
                header = b"x-request-id", served.id.encode()
                message["headers"] = [*(message.get("headers") or ()), header]
            await send(message)

        await app(scope, receive, send_with_id)


def traceparent(scope: Scope) -> str | None:
    for name, value in scope["headers"] if watchers else ():
        if name == b"traceparent":
            return str(value.decode("latin-1"))
    return None
