import sys

import pytest
from structlog.testing import capture_logs

from app.server.monitoring import monitored
from app.settings.settings import Settings
from entities.clusters.cluster import CLUSTERS
from entities.errors import StartupError
from tests.support.api import operations as ops
from tests.support.components.monitoring import attributes, collecting
from tests.support.components.sockets import connected, listening

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
ME = "query Marker { marker: infra_me { role } }"


@pytest.fixture
def collector():
    with collecting() as it:
        yield it


def tracing(collector):
    return monitored(Settings(otlp_endpoint=collector.url))


async def ask(api, traceparent):
    headers = api.headers | {"traceparent": traceparent, "tracestate": "marker=marker"}
    response = await api.http.get("/graphql", params={"query": ME}, headers=headers)
    assert "errors" not in response.json()
    return response.headers["x-request-id"]


async def test_a_span_continues_the_callers_trace_and_holds_none_of_its_text(api, collector):
    with tracing(collector):
        continued = await ask(api, f"00-{TRACE}-{PARENT}-01")
        malformed = await ask(api, "marker")
        unsampled = await ask(api, f"00-{TRACE}-{PARENT}-00")

    span = collector.span_of(continued)
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
    assert (span.name, span.kind) == ("query infra_me", span.SPAN_KIND_SERVER)
    assert attributes(span) == {
        "fleetgraph.request_id": continued,
        "fleetgraph.code": "OK",
        "fleetgraph.fields": ["infra_me"],
        "graphql.operation.type": "query",
        "http.response.status_code": 200,
    }
    assert collector.span_of(malformed).parent_span_id == b""
    assert attributes(collector.batches[0].resource)["service.name"] == "fleetgraph"
    for absent in ("marker", "Marker", api.token, unsampled):
        assert absent.encode() not in b"".join(collector.received)


async def test_only_the_servers_own_fault_marks_a_span_as_failed(api, backend, collector):
    cluster = await ops.create_cluster(api, "broken")
    stored = backend.store.records(CLUSTERS, api.account)
    await stored.set({"_id": cluster["id"]}, {"updateTime": "marker"})

    with tracing(collector), capture_logs():
        answers = [await api.post(ops.GET_CLUSTER, name=name) for name in ("marker", "broken")]

    missing, broken = (collector.span_of(each.headers["x-request-id"]) for each in answers)
    assert (attributes(missing)["fleetgraph.code"], missing.status.code) == ("NOT_FOUND", 0)
    assert broken.status.code == broken.status.STATUS_CODE_ERROR
    assert attributes(broken)["error.type"] == "INTERNAL"
    assert b"marker" not in b"".join(collector.received)


async def test_each_operation_on_a_socket_continues_the_trace_that_opened_it(
    api, backend, collector, monkeypatch
):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "chosen")
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
    with tracing(collector):
        async with listening(backend) as url, connected(url, api, headers=headers) as client:
            for _ in range(2):
                await client.next(await client.start(ME))

    spans = [span for batch in collector.batches for span in batch.scope_spans[0].spans]
    assert [span.trace_id.hex() for span in spans] == [TRACE, TRACE]
    assert len({attributes(span)["fleetgraph.request_id"] for span in spans}) == 2
    assert attributes(collector.batches[0].resource)["service.name"] == "chosen"


def test_without_the_extra_the_start_says_what_to_install(collector, monkeypatch):
    monkeypatch.delitem(sys.modules, "adapters.telemetry.traces", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with pytest.raises(StartupError, match="`traces` extra"), tracing(collector):
        pass


def test_the_endpoint_may_name_the_path_but_no_credentials():
    for url in ("http://127.0.0.1:1", "http://127.0.0.1:1/v1/traces"):
        assert Settings(otlp_endpoint=url).traces_url() == "http://127.0.0.1:1/v1/traces"
    with pytest.raises(StartupError, match="OTEL_EXPORTER_OTLP_HEADERS") as refused:
        Settings.load(otlp_endpoint="http://me:marker@127.0.0.1:1")
    assert "marker" not in str(refused.value)
