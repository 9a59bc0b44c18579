"""Whether the process is alive, and whether it can reach its database."""

import asyncio

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from adapters.mongo.store import Store
from entities.errors import Unavailable

_READY_CHECK_SECONDS = 2


def routes(store: Store) -> list[BaseRoute]:
    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> Response:
        try:
            await asyncio.wait_for(store.ping(), _READY_CHECK_SECONDS)
        except (Unavailable, TimeoutError):
            return JSONResponse({"status": "the database is not answering"}, 503)
        return JSONResponse({"status": "ok"})

    return [Route("/healthz", alive), Route("/readyz", ready)]
