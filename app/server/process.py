"""What one process serves: the API, the reconcilers, or both."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from starlette.applications import Starlette

from adapters.mongo.connection.health_watch import outages_noticed
from adapters.mongo.reconciling.leases import Leases
from adapters.system.private_files import write_private
from adapters.system.tasks import race, stop
from app.http import probes
from app.http.listening.certificate import IssuedCertificate
from app.http.server import HttpServer
from app.server import gc_tuning, tls
from app.server.announcement import announcement, local_url, worker_announcement
from app.server.database import DatabaseAddress
from app.server.runtime import connect, prepare_backend
from app.settings.settings import Settings
from entities.access.accounts import new_secret
from services.backend import Backend
from services.installation.formats import raise_when_outdated
from services.installation.key_watch import watch_keys
from services.installation.pause import once_resumed
from services.reconcilers.supervisor import reconcilers, supervise

log = structlog.get_logger()

_SHORTEST_SAFE_TOKEN = 16


@dataclass(frozen=True)
class Server:
    settings: Settings
    backend: Backend
    http: HttpServer
    new_token: str | None

    async def announce(self, port: int) -> str:
        """Tells local commands where the API is, and returns what to tell the operator."""
        settings, directory = self.settings, self.settings.directory()
        if settings.role == "worker":
            return worker_announcement(settings, port, self.new_token)
        if settings.tls_cert_file:
            tls.save_certificate(directory, settings.tls_cert_file)
        write_private(directory.server_url, f"{local_url(settings, port)}\n".encode())
        return await announcement(settings, self.backend.store, self.new_token)

    async def run(self, listeners: list[socket.socket]) -> None:
        """Until `http` is stopped. The leases are handed back while requests finish.

        A process that is draining would otherwise take over those of others that stop with it.
        """
        store, stopping = self.backend.store, self.backend.feed.stopping
        serving: asyncio.Future[object] = asyncio.ensure_future(
            race(self.http.serve(listeners), watch_keys(store, self.backend.keys))
        )
        outdated: asyncio.Future[object] = asyncio.ensure_future(raise_when_outdated(store))
        outdated.add_done_callback(lambda _: self.http.stop(hurry=False))
        try:
            if self.settings.role != "api":
                reconciling = once_resumed(store, partial(_reconcile, self.backend))
                await race(reconciling, stopping.wait(), asyncio.shield(serving))
            await serving
            if outdated.done():
                outdated.result()
        finally:
            await stop(serving, outdated)


def load(role: str) -> None:
    """Do the slow loading that needs no database, while the database starts."""
    if role != "worker":
        import app.http.application  # noqa: F401
        from resolvers.registry import build_schema

        build_schema()


@asynccontextmanager
async def prepared_server(
    settings: Settings, database: DatabaseAddress, slot: int = 0
) -> AsyncIterator[Server]:
    """`slot` is this process's place in a pool."""
    first_token, context = _FirstToken(settings), _tls_context(settings)
    async with connect(settings, database) as store:
        backend = await prepare_backend(settings, store, first_token, slot)
        async with outages_noticed(database.url):
            try:
                application, stopping = _application(backend, settings), backend.feed.stopping
                serves_api = settings.role != "worker"
                issued = IssuedCertificate(store, backend.keys).context if serves_api else None
                http = HttpServer(application, context, settings.max_body_bytes, stopping, issued)
                gc_tuning.resume()
                async with application.router.lifespan_context(application):
                    yield Server(settings, backend, http, first_token.generated)
            finally:
                await backend.close()


async def _reconcile(backend: Backend) -> None:
    store = backend.store
    await supervise(store, backend.feed, Leases(store), reconcilers(backend))


def _application(backend: Backend, settings: Settings) -> Starlette:
    if settings.role == "worker":
        return Starlette(routes=probes.routes(backend.store))
    from app.http.application import create_application

    return create_application(backend, settings)


class _FirstToken:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.generated: str | None = None

    def __call__(self) -> str:
        if chosen := self._settings.bootstrap_token:
            if len(chosen.get_secret_value()) < _SHORTEST_SAFE_TOKEN:
                log.warning("FLEETGRAPH_BOOTSTRAP_TOKEN is short enough to be guessed")
            return chosen.get_secret_value()
        self.generated = new_secret()
        write_private(self._settings.directory().operator_token, f"{self.generated}\n".encode())
        return self.generated


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    certificate, key = settings.tls_cert_file, settings.tls_key_file
    return tls.server_context(certificate, key) if certificate and key else None
