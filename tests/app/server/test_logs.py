import asyncio
import io
import json
import logging
import sys
import threading
import warnings
from contextlib import contextmanager, redirect_stderr
from unittest.mock import patch

import pytest
import structlog

from adapters.charts.threads import off_loop
from adapters.telemetry.served import Served
from app.server.logs import configure_logs
from app.server.monitoring import monitored
from app.settings.settings import Settings
from entities.clusters.cluster import CLUSTERS
from entities.vpns.gateway_protocol import HUB_PATH
from tests.support.api import operations as ops

MARKER = "marker"


@contextmanager
def logged(format_="json"):
    """Yields a list, which has the lines once it ends."""
    before, lines = structlog.get_config().copy(), []
    with (
        redirect_stderr(io.StringIO()) as stream,
        patch.multiple(logging.root, handlers=[], level=logging.root.level),
        patch.multiple(sys, excepthook=sys.excepthook, unraisablehook=sys.unraisablehook),
        patch.object(threading, "excepthook", threading.excepthook),
    ):
        configure_logs("info", format_)
        try:
            yield lines
        finally:
            logging.captureWarnings(False)
            structlog.configure(**before)
    lines += map(json.loads if format_ == "json" else str, stream.getvalue().splitlines())


async def test_libraries_and_threads_write_json_that_names_the_request():
    library = logging.getLogger("library")
    with logged() as lines, Served() as served:
        structlog.get_logger().info("two\nlines", value=object())
        library.info("a whole request")
        await off_loop(library.warning, "from a %s", "thread")
        with warnings.catch_warnings(action="always"):
            warnings.showwarning("a warning", UserWarning, "file", 1)

    assert [(each["level"], each.get("logger")) for each in lines] == [
        ("info", None),
        ("warning", "library"),
        ("warning", "py.warnings"),
    ]
    assert lines[1]["event"] == "from a thread"
    assert {each["request_id"] for each in lines} == {served.id}


async def test_a_task_that_outlives_its_request_no_longer_names_it():
    async def later():
        structlog.get_logger().info("later")

    with logged() as lines:
        with Served():
            task = asyncio.ensure_future(later())
        await task

    assert [set(each) for each in lines] == [{"event", "level", "timestamp"}]


def test_a_crash_outside_any_request_is_one_line_with_its_message():
    with logged() as lines:
        thread = threading.Thread(target=int, args=("no number",))
        thread.start()
        thread.join()

    (line,) = lines
    assert "no number" in line["exception"]


@pytest.mark.parametrize("format_", ["json", "text"])
async def test_a_fault_is_logged_without_the_values_and_query_it_quotes(api, backend, format_):
    cluster = await ops.create_cluster(api, "broken")
    stored = backend.store.records(CLUSTERS, api.account)
    await stored.set({"_id": cluster["id"]}, {"recordVersion": MARKER})

    with logged(format_) as lines:
        response = await api.post(
            f'{{ infra_getBYOKCluster(name: "broken") {{ recordVersion }} }} # {MARKER}'
        )

    assert response.headers["x-request-id"] in str(lines[0])
    assert "Traceback" in str(lines)
    assert "GraphQLError" in str(lines)
    assert MARKER not in str(lines)


async def test_requests_are_logged_only_if_asked_for(api):
    with logged() as lines:
        await api.call("{ infra_me { role } }")
        with monitored(Settings(log_requests=True)):
            asked = await api.post(ops.GET_CLUSTER, name=MARKER)
            other = await api.http.get(HUB_PATH, params={MARKER: MARKER})
            await api.http.get("/healthz")

    operation, route = lines
    assert operation.items() >= {
        ("event", "request"),
        ("request_id", asked.headers["x-request-id"]),
        ("code", "NOT_FOUND"),
        ("account", api.account),
    }
    assert operation["fields"] == ["infra_getBYOKCluster"]
    assert (route["route"], route["status"]) == (HUB_PATH, 401)
    assert route["request_id"] == other.headers["x-request-id"]
    assert MARKER not in str(lines)
    assert api.token not in str(lines)
