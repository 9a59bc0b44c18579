"""A span for each GraphQL operation, sent over OTLP/HTTP.

The provider is never made the global one: FastAPI would then add spans of its own, and those hold
the URL's query, which for a GET is the operation's text and variables.
"""

import os
import ssl
import threading
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from typing import Any

import requests
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, format_trace_id
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from adapters.system.tls_trust import client_context
from adapters.telemetry.served import INTERNAL, UNKNOWN, Served
from entities.errors import Unavailable

_LAST_EXPORT_SECONDS = 3
_OUR_FAULTS = (INTERNAL, Unavailable.code)


class Tracing:
    def __init__(self, url: str) -> None:
        ours = {"service.name": "fleetgraph", "service.version": version("fleetgraph")}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(
            BatchSpanProcessor(OTLPSpanExporter(url, session=_session()))
        )
        self._tracer = self._provider.get_tracer("fleetgraph")
        self._propagator = TraceContextTextMapPropagator()

    def watch(self, served: Served) -> Callable[[], None]:
        if served.route:
            return lambda: None
        parent = self._propagator.extract({"traceparent": served.traceparent or ""}, Context())
        span = self._tracer.start_span("GraphQL operation", parent, SpanKind.SERVER)
        if span.is_recording():
            served.trace_id = format_trace_id(span.get_span_context().trace_id)
        return lambda: _end(span, served)

    def close(self) -> None:
        """Sends what is left, but a collector that is down does not hold up a stop."""
        sender = threading.Thread(target=self._provider.shutdown, daemon=True)
        sender.start()
        sender.join(_LAST_EXPORT_SECONDS)


class _TlsAdapter(requests.adapters.HTTPAdapter):
    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        return host, {**pool, "ssl_context": self._tls}

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """requests adds the authorities that OpenTelemetry's variables name, or else certifi's."""
        return client_context()


def _session() -> requests.Session | None:
    """None where a credential provider of OpenTelemetry's brings its own."""
    if any(
        name.startswith("OTEL_") and name.endswith("_CREDENTIAL_PROVIDER") for name in os.environ
    ):
        return None
    session = requests.Session()
    session.mount("https://", _TlsAdapter())
    return session


def _end(span: Span, served: Served) -> None:
    span.set_attributes({"fleetgraph.request_id": served.id, "fleetgraph.code": served.code})
    if served.type != UNKNOWN:
        span.update_name(f"{served.type} {served.field}")
        span.set_attribute("graphql.operation.type", served.type)
        span.set_attribute("fleetgraph.fields", served.fields)
    if served.status:
        span.set_attribute("http.response.status_code", served.status)
    if served.code in _OUR_FAULTS:
        span.set_attribute("error.type", served.code)
        span.set_status(StatusCode.ERROR)
    span.end()
