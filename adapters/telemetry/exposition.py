"""Serves metrics to Prometheus, at /metrics on a port of their own."""

import asyncio
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import ThreadingTCPServer
from typing import Any

import prometheus_client as client
import structlog

from adapters.telemetry import metrics
from entities.errors import StartupError

log = structlog.get_logger()

PATH = "/metrics"


@contextmanager
def recording() -> Iterator[client.CollectorRegistry]:
    """This process's metrics, from zero."""
    client.disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = client.CollectorRegistry()
    client.ProcessCollector(registry=registry)
    for metric in metrics.ALL:
        metric.bound = _counterpart(metric)
        registry.register(metric.bound)
    try:
        yield registry
    finally:
        for metric in metrics.ALL:
            metric.bound = None


@contextmanager
def serving(registry: client.CollectorRegistry, host: str, port: int) -> Iterator[int]:
    """Yields the port. The event loop accepts, so a process that is stuck fails its scrapes."""
    try:
        server = _Server(host, port, registry)
    except OSError as error:
        raise StartupError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. Choose another address "
            "with FLEETGRAPH_METRICS_HOST or FLEETGRAPH_METRICS_PORT."
        ) from None
    loop = asyncio.get_running_loop()
    with server:
        loop.add_reader(server.fileno(), server.handle_request)
        try:
            yield server.server_address[1]
        finally:
            loop.remove_reader(server.fileno())


def _counterpart(metric: metrics.Metric) -> Any:
    common = metric.name, metric.meaning, metric.labels
    if isinstance(metric, metrics.Histogram):
        return client.Histogram(*common, buckets=metric.buckets, registry=None)
    if isinstance(metric, metrics.Gauge):
        gauge = client.Gauge(*common, registry=None)
        gauge.set_function(lambda: metric.read())
        return gauge
    return client.Counter(*common, registry=None)


class _Handler(client.MetricsHandler):
    timeout = 10

    def do_GET(self) -> None:  # noqa: N802
        if self.path.partition("?")[0] == PATH:
            super().do_GET()
        else:
            self.send_error(404, f"Metrics are at {PATH}")


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64
    timeout = 0

    def __init__(self, host: str, port: int, registry: client.CollectorRegistry) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler.factory(registry))

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), OSError):
            log.exception("a scrape failed")
