"""The routes, and which proxies and other sites' pages may call them."""

from ipaddress import IPv4Network

from fastapi import FastAPI
from starlette.middleware import Middleware
from starlette.routing import Route

from app.http import agent_routes, gateway_routes, probes, session_routes
from app.http.gate import Gate
from app.http.graphql_endpoint import GraphQLEndpoint
from app.http.pages import Pages
from app.http.proxy.endpoint import KubernetesProxy
from app.http.request_ids import as_operation, identified
from app.http.sockets import subscriptions
from app.settings.settings import Settings
from entities.records.idempotency import KEY_HEADER, REPLAY_HEADER
from resolvers.registry import build_schema
from schema.execution import Executor
from services.backend import Backend

_SENT = ["Authorization", "X-Account", KEY_HEADER, "traceparent", "tracestate"]
_SHOWN = ["Retry-After", "WWW-Authenticate", "X-Request-Id", REPLAY_HEADER]
_MAPPED_PREFIX = 96


def create_application(backend: Backend, settings: Settings) -> FastAPI:
    executor = Executor(build_schema(), settings.query_limits())
    gate = Gate(settings)
    endpoint = GraphQLEndpoint(backend, executor, settings, gate)
    pages = Pages(settings)
    proxy = KubernetesProxy(backend, settings, gate)
    application = FastAPI(
        openapi_url=None, middleware=_proxy_middleware(settings), lifespan=proxy.lifespan
    )
    api, cors = pages.with_graphiql(as_operation(endpoint.handle)), _cors_middleware(settings)
    methods = ["GET", "POST", *(["OPTIONS"] if cors else [])]
    application.router.routes += [
        *(Route(path, api, methods=methods, middleware=cors) for path in ("/graphql", "/query")),
        proxy.route,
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


def _proxy_middleware(settings: Settings) -> list[Middleware]:
    if not settings.trusted_proxies:
        return []
    from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

    trusted = [str(each) for each in settings.trusted_proxies]
    # That is how a listener on `::` sees its IPv4 peers.
    trusted += [
        f"::ffff:{each.network_address}/{_MAPPED_PREFIX + each.prefixlen}"
        for each in settings.trusted_proxies
        if isinstance(each, IPv4Network)
    ]
    return [Middleware(ProxyHeadersMiddleware, trusted)]


def _cors_middleware(settings: Settings) -> list[Middleware]:
    """Never with credentials: other origins send a token, and get no use of the session cookie."""
    if not settings.cors_origins:
        return []
    from starlette.middleware.cors import CORSMiddleware

    return [
        Middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=_SENT,
            expose_headers=_SHOWN,
            allow_private_network=True,
        )
    ]
