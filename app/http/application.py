"""The routes."""

import asyncio

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from app.http import agent_routes, gateway_routes, session_routes, subscriptions
from app.http.graphql_endpoint import GraphQLEndpoint
from app.http.pages import Pages
from app.settings import Settings
from entities.errors import Unavailable
from resolvers.registry import build_schema
from schema.execution import Executor
from services.backend import Backend

_READY_CHECK_SECONDS = 2


def create_application(backend: Backend, settings: Settings) -> FastAPI:
    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> Response:
        try:
            await asyncio.wait_for(backend.store.ping(), _READY_CHECK_SECONDS)
        except (Unavailable, TimeoutError):
            return JSONResponse({"status": "the database is not answering"}, 503)
        return JSONResponse({"status": "ok"})

    executor = Executor(build_schema(), settings.query_limits())
    endpoint = GraphQLEndpoint(backend, executor, settings)
    pages = Pages(settings)
    application = FastAPI(openapi_url=None)
    for path in ("/graphql", "/query"):
        application.add_route(path, pages.with_graphiql(endpoint.handle), ["GET", "POST"])
    application.add_route("/healthz", alive)
    application.add_route("/readyz", ready)
    application.router.routes += [
        *pages.routes(),
        *session_routes.routes(backend, settings),
        *subscriptions.routes(backend, executor, settings),
        *agent_routes.routes(backend, settings),
        *gateway_routes.routes(backend, settings),
    ]
    return application
