"""Runs the HTTP server and the reconcilers until a signal ends them."""

import asyncio
import resource
import signal
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from adapters.mongo.leases import Leases
from adapters.private_files import write_private
from app import collector, tls
from app.announcement import announcement, local_url
from app.http.application import create_application
from app.http_server import HttpServer
from app.runtime import open_store, prepare_backend
from app.settings import Settings
from entities.access import new_secret
from entities.errors import StartupError
from services.backend import Backend
from services.reconcilers.supervisor import reconcilers, supervise
from services.reconcilers.tasks import race

log = structlog.get_logger()

_OPEN_FILES = 65_536
_SHORTEST_SAFE_TOKEN = 16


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


async def serve(
    settings: Settings, beside: Callable[[Backend], Awaitable[None]] | None = None
) -> None:
    """`beside` is started once the port is open."""
    task, http = asyncio.current_task(), None
    assert task

    def on_signal() -> None:
        if http:
            http.force_exit, http.should_exit = http.should_exit, True
        elif not task.cancelling():
            task.cancel()

    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *(() if under_nohup else (signal.SIGHUP,))):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)

    _allow_many_connections()
    first_token, context = _FirstToken(settings), _tls_context(settings)
    with suppress(asyncio.CancelledError):
        async with open_store(settings) as store:
            # The port comes before the first token, so a failed start cannot use up its showing.
            with _listen(settings) as listener:
                backend = await prepare_backend(settings, store, first_token)
                application, stopping = create_application(backend, settings), backend.feed.stopping
                http = HttpServer(application, context, settings.max_body_bytes, stopping)
                collector.resume()
                _tell_local_clients(settings, listener.getsockname()[1])
                print(await announcement(settings, store, first_token.generated), flush=True)  # noqa: T201
                work = [supervise(store, backend.feed, Leases(store), reconcilers(backend))]
                if beside:
                    work.append(_then_idle(beside(backend)))
                try:
                    await race(http.serve([listener]), *work)
                finally:
                    await backend.close()


async def _then_idle(work: Awaitable[None]) -> None:
    await work
    await asyncio.Event().wait()


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    certificate, key = settings.tls_cert_file, settings.tls_key_file
    return tls.server_context(certificate, key) if certificate and key else None


def _allow_many_connections() -> None:
    """Each cluster holds a watch open for each kind, and the usual limit is 256 or 1,024 files."""
    current, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if ceiling == resource.RLIM_INFINITY else min(_OPEN_FILES, ceiling)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(current, wanted), ceiling))


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise StartupError(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. "
            "Choose another address with --host or --port."
        ) from None


def _tell_local_clients(settings: Settings, port: int) -> None:
    directory = settings.directory()
    if settings.tls_cert_file:
        tls.save_certificate(directory, settings.tls_cert_file)
    write_private(directory.server_url, f"{local_url(settings, port)}\n".encode())
