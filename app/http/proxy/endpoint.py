"""Admits a request, and passes it on until it ends or its caller loses the right to it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import structlog
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from adapters.kubernetes.forwarding import Outgoing
from adapters.system.tasks import race
from adapters.telemetry.metrics import PROXY_REQUESTS
from adapters.telemetry.served import UNKNOWN, Served
from app.http.credentials import bearer_token
from app.http.gate import Gate
from app.http.proxy.connection import CONNECTION, PREFIX
from app.http.proxy.exchange import Exchange
from app.http.proxy.limits import ProxyLimits
from app.http.proxy.statuses import status_answer
from app.http.request_ids import traceparent
from app.settings.settings import Settings
from entities.access.rules import Caller
from entities.clusters.cluster import ClusterRecord
from entities.errors import ApiError, NotFound, Unauthenticated, Unavailable
from entities.proxy.activity import activity_of, needs_body
from entities.proxy.headers import Headers, asked_upgrade, for_cluster
from entities.proxy.request import KubeRequest
from services.backend import Backend
from services.proxy.admitting import admit
from services.proxy.revocation import StreamWatch
from services.proxy.timeline import ProxyTimeline
from services.proxy.upstreams import Upstreams

log = structlog.get_logger()

_ROUTE = PREFIX + "{path:path}"


class KubernetesProxy:
    def __init__(self, backend: Backend, settings: Settings, gate: Gate) -> None:
        self._authenticator, self._stopping = backend.authenticator, backend.feed.stopping
        self._limits, self._watch = ProxyLimits(settings, gate), StreamWatch()
        self._upstreams, self._timeline = Upstreams(backend.connector), ProxyTimeline(backend.store)
        self.route = Route(_ROUTE, self)

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self._watch.close()
            await self._upstreams.close()
            await self._timeline.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with Served(_ROUTE, traceparent(scope)) as served:
            if CONNECTION not in scope:  # The prefix was escaped, or the URL absolute.
                return await Response(status_code=404)(scope, receive, send)
            exchange, request = Exchange(scope, receive, send, served.id), None
            try:
                account, name, request = _parsed(scope, exchange)
                await self._serve(exchange, served, _address(scope), account, name, request)
            except Exception as error:
                await _fail(exchange, request, error)
            finally:
                if not exchange.is_complete:
                    exchange.connection.cut()
                served.status = exchange.status
                verb = request.verb if request else UNKNOWN
                PROXY_REQUESTS.add(verb, str(exchange.status or "none"))

    async def _serve(
        self,
        exchange: Exchange,
        served: Served,
        address: str,
        account: str,
        name: str,
        request: KubeRequest,
    ) -> None:
        secret = _secret(exchange.headers)
        check = partial(admit, self._authenticator, secret, account, name, served.id)
        caller, cluster = admitted = await self._limits.checked(address, secret, check)
        served.account, served.user = caller.account, caller.author.user_id
        # So the cluster's audit log has the client's address, and the id that the timeline has.
        headers = [*for_cluster(exchange.headers), ("x-forwarded-for", address)]
        headers.append(("audit-id", served.id))
        namespace = request.target.namespace
        with self._limits.admitting(caller, cluster.id, is_stream=request.is_stream):
            await race(
                self._forward(exchange, caller, cluster, request, headers),
                self._watch.raise_when_lost((secret, account, name), check, admitted, namespace),
                exchange.until_client_leaves(),
                *([self._raise_at_shutdown()] if request.is_stream else []),
            )

    async def _forward(
        self,
        exchange: Exchange,
        caller: Caller,
        cluster: ClusterRecord,
        request: KubeRequest,
        headers: Headers,
    ) -> None:
        if request.is_stream:
            exchange.connection.notice_silent_loss()
        outgoing = Outgoing(request, headers, await exchange.body(inspect=needs_body(request)))

        def record(status: int | None) -> None:
            if activity := activity_of(request, exchange.inspected, status):
                self._timeline.record(caller, cluster.metadata.name, activity)

        async with self._upstreams.forward(caller, cluster, outgoing, record) as answer:
            await exchange.pass_on(answer)

    async def _raise_at_shutdown(self) -> None:
        await self._stopping.wait()
        raise Unavailable("The server is shutting down. Try again.")


def _parsed(scope: Scope, exchange: Exchange) -> tuple[str, str, KubeRequest]:
    """From the raw path, since ASGI's has lost the difference between `/` and `%2F`."""
    account, _, rest = scope["raw_path"].decode().removeprefix(PREFIX).partition("/")
    name, _, path = rest.partition("/")
    if not (account and name):
        raise NotFound(f"A cluster's address is {PREFIX}ACCOUNT/CLUSTER.")
    upgrade = asked_upgrade(exchange.headers) if exchange.connection.asks_for_upgrade else None
    query = scope["query_string"].decode("latin-1")
    return account, name, KubeRequest.parse(scope["method"], f"/{path}", query, upgrade)


def _secret(headers: Headers) -> str:
    """Never from a cookie, so that no page can make a browser send a request here."""
    for name, value in headers:
        if name == "authorization":
            return bearer_token(value)
    raise Unauthenticated(
        "No credential was sent. Get a kubeconfig with `fleetgraph kubeconfig CLUSTER`. kubectl "
        "sends its token only to an https address."
    )


def _address(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


async def _fail(exchange: Exchange, request: KubeRequest | None, error: Exception) -> None:
    if exchange.connection.lost.is_set():
        return
    if exchange.status is None:
        is_discovery = request is not None and not request.target.resource
        await exchange.answer(*status_answer(error, exchange.request_id, as_warning=is_discovery))
    elif isinstance(error, ApiError):
        log.info("a stream to a cluster was closed", cause=str(error))
    else:
        raise error
