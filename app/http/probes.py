"""Whether the process is alive, and whether it can use its database."""

import asyncio

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from adapters.mongo.failures import AccessRefused
from adapters.mongo.installation.health import require_usable
from adapters.mongo.store import Store
from entities.errors import Unavailable

_READY_CHECK_SECONDS = 2


def routes(store: Store) -> list[BaseRoute]:
    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> Response:
        try:
            await asyncio.wait_for(require_usable(store), _READY_CHECK_SECONDS)
        except AccessRefused:
            return JSONResponse({"status": "the database refuses this server's user"}, 503)
        except (Unavailable, TimeoutError):
            return JSONResponse({"status": "the database is not answering"}, 503)
        return JSONResponse({"status": "ok"})

    return [Route("/healthz", alive), Route("/readyz", ready)]
