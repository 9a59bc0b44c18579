"""Reading metrics, and a collector of traces."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from app.server.monitoring import monitored
from app.settings.settings import Settings
from tests.support.waiting import free_port


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [s for each in text_string_to_metric_families(text) for s in each.samples]

    def matching(self, name, **labels):
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def total(self, name, **labels):
        return sum(each.value for each in self.matching(f"fleetgraph_{name}", **labels))


async def scrape(port):
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
        response = await http.get(f"http://127.0.0.1:{port}/metrics")
    return Scrape(response.raise_for_status().text)


def measuring():
    """Turns metrics on in the test's own process. Yields their port."""
    return monitored(Settings(metrics_port=free_port()))


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url, self.received = f"http://127.0.0.1:{self.server_port}", []

    @property
    def batches(self):
        requests = map(ExportTraceServiceRequest.FromString, self.received)
        return [batch for request in requests for batch in request.resource_spans]

    def span_of(self, request_id):
        spans = [s for batch in self.batches for scope in batch.scope_spans for s in scope.spans]
        (span,) = [s for s in spans if attributes(s)["fleetgraph.request_id"] == request_id]
        return span


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_otlp = (self.path, self.headers["Content-Type"]) == (
            "/v1/traces",
            "application/x-protobuf",
        )
        if is_otlp:
            self.server.received.append(body)
        self.send_response(200 if is_otlp else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def collecting():
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, args=(0.01,)).start()
        try:
            yield collector
        finally:
            collector.shutdown()


def attributes(holder):
    return {each.key: _plain(each.value) for each in holder.attributes}


def _plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_plain(each) for each in value.array_value.values]
    return getattr(value, kind)
