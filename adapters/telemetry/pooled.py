"""One scrape for all processes of a pool.

Each keeps its own series, under the label `worker`. A sum would fall when one is replaced, and
Prometheus would take that for a restart of them all.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from adapters.telemetry.exposition import PATH

LOOPBACK = "127.0.0.1"
_ANSWER_SECONDS = 3
Ports = Callable[[], Sequence[int | None]]
"""The loopback port of each process's own metrics; None for one that is not running."""


def pooled(ports: Ports) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Members(ports))
    return registry


class _Members:
    def __init__(self, ports: Ports) -> None:
        self._ports = ports

    def collect(self) -> Iterable[Metric]:
        ports = self._ports()
        with ThreadPoolExecutor(len(ports) or 1) as threads:
            texts = list(threads.map(_scrape, ports))
        up = GaugeMetricFamily(
            "fleetgraph_worker_up", "Whether a worker process answered.", labels=["worker"]
        )
        families: dict[str, Metric] = {}
        for slot, text in enumerate(texts):
            up.add_metric([str(slot)], bool(text))
            for family in text_string_to_metric_families(text):
                for sample in family.samples:
                    sample.labels["worker"] = str(slot)
                if (first := families.setdefault(family.name, family)) is not family:
                    first.samples += family.samples
        return [up, *families.values()]


def _scrape(port: int | None) -> str:
    if port is None:
        return ""
    try:
        with closing(HTTPConnection(LOOPBACK, port, timeout=_ANSWER_SECONDS)) as connection:
            connection.request("GET", PATH)
            answer = connection.getresponse()
            return answer.read().decode() if answer.status == 200 else ""
    except (OSError, HTTPException):
        return ""
