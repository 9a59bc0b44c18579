"""Every metric. Until `exposition` binds them, recording does nothing.

A label's values come from the code or the schema, never from a caller.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Metric:
    name: str
    meaning: str
    labels: tuple[str, ...] = ()
    bound: Any = field(default=None, init=False)
    """The matching metric in the Prometheus client."""


class Counter(Metric):
    def add(self, *labels: str, amount: int = 1) -> None:
        if self.bound:
            self.bound.labels(*labels).inc(amount)


@dataclass
class Histogram(Metric):
    buckets: tuple[float, ...] = ()

    def observe(self, seconds: float, *labels: str) -> None:
        if self.bound:
            self.bound.labels(*labels).observe(seconds)


@dataclass
class Gauge(Metric):
    read: Callable[[], float] = lambda: 0
    """Set by whoever knows the value. A scrape calls it, on a thread of its own."""


REQUESTS = Counter(
    "fleetgraph_graphql_requests_total",
    "GraphQL operations that have ended.",
    ("type", "field", "code"),
)
REQUEST_SECONDS = Histogram(
    "fleetgraph_graphql_request_seconds",
    "How long queries and mutations took.",
    ("type", "field"),
    (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
)
SUBSCRIPTIONS = Gauge("fleetgraph_graphql_subscriptions", "Subscriptions that are open.")
PROXY_REQUESTS = Counter(
    "fleetgraph_proxy_requests_total",
    "Requests to the Kubernetes proxy that have ended.",
    ("verb", "status"),
)
PROXY_STREAMS = Gauge("fleetgraph_proxy_streams", "Streams through the proxy that are open.")
RECONCILERS = Gauge("fleetgraph_reconcilers", "Kinds of record whose reconciler is running.")
RECONCILES = Counter(
    "fleetgraph_reconciles_total", "Runs of a reconciler that have ended.", ("kind", "result")
)
RECONCILE_DELAY = Histogram(
    "fleetgraph_reconcile_delay_seconds",
    "From a change to a record until a reconciler starts on it.",
    ("kind",),
    (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900),
)
MIRRORED_CLUSTERS = Gauge("fleetgraph_mirror_clusters", "Clusters that should be mirrored.")
LAGGING_CLUSTERS = Gauge(
    "fleetgraph_mirror_lagging_clusters", "Clusters whose mirror lags by a minute or more."
)
MIRROR_LAG = Gauge(
    "fleetgraph_mirror_lag_seconds",
    "The longest time since a cluster's mirror was last known to be whole and connected.",
)
MIRROR_WRITE_SECONDS = Histogram(
    "fleetgraph_mirror_write_seconds",
    "From receiving a batch of a cluster's changes until it is stored.",
    ("resource",),
    (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
)
CLOUD_CALLS = Counter(
    "fleetgraph_cloud_calls_total", "Calls to a cloud's API.", ("cloud", "operation", "result")
)
CLOUD_CALL_SECONDS = Histogram(
    "fleetgraph_cloud_call_seconds",
    "How long calls to a cloud's API took.",
    ("cloud", "operation"),
    (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
)

ALL = tuple(each for each in tuple(globals().values()) if isinstance(each, Metric))
