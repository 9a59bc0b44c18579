"""The routes."""

from fastapi import FastAPI
from starlette.routing import Route

from app.http import agent_routes, gateway_routes, probes, session_routes
from app.http.gate import Gate
from app.http.graphql_endpoint import GraphQLEndpoint
from app.http.origins import cors_middleware, proxy_middleware
from app.http.pages import Pages
from app.http.request_ids import as_operation, identified
from app.http.sockets import subscriptions
from app.settings.settings import Settings
from resolvers.registry import build_schema
from schema.execution import Executor
from services.backend import Backend


def create_application(backend: Backend, settings: Settings) -> FastAPI:
    executor = Executor(build_schema(), settings.query_limits())
    gate = Gate(settings)
    endpoint = GraphQLEndpoint(backend, executor, settings, gate)
    pages = Pages(settings)
    application = FastAPI(openapi_url=None, middleware=proxy_middleware(settings))
    api, cors = pages.with_graphiql(as_operation(endpoint.handle)), cors_middleware(settings)
    methods = ["GET", "POST", *(["OPTIONS"] if cors else [])]
    application.router.routes += [
        *(Route(path, api, methods=methods, middleware=cors) for path in ("/graphql", "/query")),
        *probes.routes(backend.store),
        *pages.routes(),
    ]
    application.router.routes += identified(
        *session_routes.routes(backend, settings, gate),
        *subscriptions.routes(backend, executor, settings, gate),
        *agent_routes.routes(backend, gate),
        *gateway_routes.routes(backend, gate),
    )
    return application
