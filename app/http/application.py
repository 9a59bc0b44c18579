"""The routes."""

from fastapi import FastAPI

from app.http import agent_routes, gateway_routes, probes, session_routes, subscriptions
from app.http.graphql_endpoint import GraphQLEndpoint
from app.http.pages import Pages
from app.settings import Settings
from resolvers.registry import build_schema
from schema.execution import Executor
from services.backend import Backend


def create_application(backend: Backend, settings: Settings) -> FastAPI:
    executor = Executor(build_schema(), settings.query_limits())
    endpoint = GraphQLEndpoint(backend, executor, settings)
    pages = Pages(settings)
    application = FastAPI(openapi_url=None)
    for path in ("/graphql", "/query"):
        application.add_route(path, pages.with_graphiql(endpoint.handle), ["GET", "POST"])
    application.router.routes += [
        *probes.routes(backend.store),
        *pages.routes(),
        *session_routes.routes(backend, settings),
        *subscriptions.routes(backend, executor, settings),
        *agent_routes.routes(backend, settings),
        *gateway_routes.routes(backend, settings),
    ]
    return application
