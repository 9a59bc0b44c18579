"""Runs one subscription over a WebSocket, with `graphql-transport-ws`."""

import json
from collections.abc import Iterator
from typing import Any

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from app.cli.client.api import TRANSIENT_STATUSES, ApiClient, Json, error_of
from entities.errors import ApiError, StartupError, Unavailable

_PROTOCOL = Subprotocol("graphql-transport-ws")


def subscribe(api: ApiClient, query: str, variables: Json, backlog: int | None) -> Iterator[Any]:
    """The values of the only root field. The server cuts off a client that stops reading, so up
    to `backlog` messages are kept for a consumer that pauses."""
    try:
        with connect(
            f"ws{api.url.removeprefix('http')}/graphql",
            subprotocols=[_PROTOCOL],
            ssl=api.verify if api.url.startswith("https:") else None,
            proxy=True if api.trust_env else None,
            compression=None,
            max_size=None,
            max_queue=backlog,
            close_timeout=1,
        ) as socket:
            headers = {name.decode(): value.decode() for name, value in api.headers.items()}
            socket.send(json.dumps({"type": "connection_init", "payload": headers}))
            socket.recv(api.timeout_seconds)
            request = {"query": query, "variables": variables}
            socket.send(json.dumps({"type": "subscribe", "id": "1", "payload": request}))
            while (message := json.loads(socket.recv()))["type"] != "complete":
                if message["type"] == "error":
                    raise error_of(message["payload"][0])
                if message["type"] == "next":
                    yield from message["payload"]["data"].values()
    except ConnectionClosed as closed:
        reason = closed.rcvd and closed.rcvd.reason
        # The protocol's own codes, which are refusals, begin at 4000.
        is_refusal = closed.rcvd and closed.rcvd.code >= 4000
        failure = ApiError if is_refusal else Unavailable
        raise failure(reason or f"The connection to {api.url} has ended.") from None
    except InvalidStatus as refused:
        if refused.response.status_code in TRANSIENT_STATUSES:
            raise Unavailable(f"{api.url} answered {refused.response.status_code}.") from None
        raise StartupError(
            f"{api.url} answered {refused.response.status_code} to a WebSocket. Check the URL, "
            "and that any proxy before the server passes the Upgrade header on."
        ) from None
    except (OSError, WebSocketException) as error:
        raise api.unreachable(error) from None
