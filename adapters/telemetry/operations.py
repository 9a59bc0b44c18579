"""Counts and times GraphQL operations."""

import time
from collections.abc import Callable

from adapters.telemetry.metrics import REQUEST_SECONDS, REQUESTS, SUBSCRIPTIONS
from adapters.telemetry.served import Served


class OperationMeter:
    def __init__(self) -> None:
        self._running: set[Served] = set()
        SUBSCRIPTIONS.read = self._subscriptions

    def watch(self, served: Served) -> Callable[[], None]:
        if served.route:
            return lambda: None
        started = time.monotonic()
        self._running.add(served)

        def end() -> None:
            self._running.remove(served)
            REQUESTS.add(served.type, served.field, served.code)
            if served.type != "subscription":
                REQUEST_SECONDS.observe(time.monotonic() - started, served.type, served.field)

        return end

    def _subscriptions(self) -> int:
        return sum(each.type == "subscription" for each in self._running.copy())
