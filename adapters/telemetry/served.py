"""The request that the current task is serving, and the metrics of GraphQL operations."""

import secrets
import time
from asyncio import CancelledError
from collections.abc import Callable
from contextvars import ContextVar
from types import TracebackType
from typing import Self

from adapters.telemetry.metrics import REQUEST_SECONDS, REQUESTS, SUBSCRIPTIONS

OK, INTERNAL, ABORTED = "OK", "INTERNAL", "ABORTED"
UNKNOWN, SEVERAL = "unknown", "several"

Watcher = Callable[["Served"], Callable[[], None]]
"""Is called as a request begins, and returns what to call as it ends."""
watchers: list[Watcher] = []

_current: ContextVar["Served | None"] = ContextVar("served", default=None)


class Served:
    """One GraphQL operation, or one request to another route. It holds no text of the caller's,
    except for `traceparent`."""

    type = UNKNOWN
    """`query`, `mutation` or `subscription`, once the operation has proved valid."""
    fields: tuple[str, ...] = ()
    """Its root fields, by their names in the schema."""
    code = OK
    status: int | None = None
    account: str | None = None
    user: str | None = None
    trace_id: str | None = None
    is_over = False

    def __init__(self, route: str | None = None, traceparent: str | None = None) -> None:
        """An operation has no `route`."""
        self.id, self.route, self.traceparent = secrets.token_hex(8), route, traceparent

    @property
    def field(self) -> str:
        """Combinations of fields are too many to be told apart in a label."""
        return SEVERAL if len(self.fields) > 1 else next(iter(self.fields), UNKNOWN)

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        self._endings = [begin(self) for begin in watchers]
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        is_unsubscribed = self.type == "subscription" and isinstance(error, CancelledError)
        if error and not is_unsubscribed and self.code == OK:
            self.code = ABORTED
        for end in self._endings:
            end()
        # A fault that escapes is still to be logged, by the HTTP server in this same task.
        if not isinstance(error, Exception):
            self.is_over = True
            _current.reset(self._token)


def current() -> Served | None:
    """None in a task that has outlived the request that started it."""
    served = _current.get()
    return None if served is None or served.is_over else served


def request_id() -> str:
    served = current()
    return served.id if served else secrets.token_hex(8)


def note_operation(type_: str, fields: tuple[str, ...]) -> None:
    if served := current():
        served.type, served.fields = type_, fields


def note_caller(account: str, user: str) -> None:
    if served := current():
        served.account, served.user = account, user


def note_error(code: str) -> None:
    """Keeps the first error, unless a later one is an internal error."""
    if (served := current()) and (served.code == OK or code == INTERNAL):
        served.code = code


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
