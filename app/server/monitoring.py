"""Turns on the metrics, traces and request log that the settings ask for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from adapters.telemetry.served import Watcher, watchers
from app.server.logs import log_request
from app.settings.settings import Settings
from entities.errors import StartupError


@contextmanager
def monitored(settings: Settings) -> Iterator[int | None]:
    """For a process that serves. Yields the port of its own metrics."""
    with ExitStack() as stack:

        def watch(watcher: Watcher) -> None:
            watchers.append(watcher)
            stack.callback(watchers.remove, watcher)

        if url := settings.traces_url():
            watch(stack.enter_context(_tracing(url)))
        if settings.log_requests:
            watch(log_request)
        port = None
        if settings.metrics_port:
            from adapters.telemetry.exposition import recording, serving
            from adapters.telemetry.pooled import LOOPBACK
            from adapters.telemetry.served import OperationMeter

            address = _metrics_address(settings) if settings.workers == 1 else (LOOPBACK, 0)
            port = stack.enter_context(serving(stack.enter_context(recording()), *address))
            watch(OperationMeter().watch)
        yield port


@contextmanager
def pool_metrics(settings: Settings, ports: Callable[[], Sequence[int | None]]) -> Iterator[None]:
    """For the leader of a worker pool, which serves its members' metrics."""
    with ExitStack() as stack:
        if settings.metrics_port:
            from adapters.telemetry.exposition import serving
            from adapters.telemetry.pooled import pooled

            stack.enter_context(serving(pooled(ports), *_metrics_address(settings)))
        yield


def _metrics_address(settings: Settings) -> tuple[str, int]:
    assert settings.metrics_port
    if settings.metrics_port == settings.port:
        raise StartupError(
            f"FLEETGRAPH_METRICS_PORT is the API's port, {settings.port}. Metrics need no token, "
            "so give them a port of their own."
        )
    return settings.metrics_host or settings.host, settings.metrics_port


@contextmanager
def _tracing(url: str) -> Iterator[Watcher]:
    try:
        from adapters.telemetry.traces import Tracing
    except ImportError:
        raise StartupError(
            "FLEETGRAPH_OTLP_ENDPOINT is set, but the OpenTelemetry SDK is not installed. Install "
            "fleetgraph with its `traces` extra (`pipx install '.[traces]'` in a clone), "
            "or unset the variable."
        ) from None
    with closing(Tracing(url)) as tracing:
        yield tracing.watch
