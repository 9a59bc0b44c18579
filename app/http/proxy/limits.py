"""The proxy's limits. They are apart from the API's, so that neither can use up the other's."""

from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

from adapters.telemetry.metrics import PROXY_STREAMS
from app.http.gate import Gate, subject_of
from app.settings.settings import Settings
from entities.access.rules import Caller
from entities.errors import RateLimited
from services.access.rate_limits import Rate
from services.access.slots import Slots

T = TypeVar("T")

_DIVISORS = {"One caller": 8, "One cluster": 4, "One account": 2}


def _shares(total: int, things: str) -> list[Slots]:
    return [Slots(total, -(-total // part), things, who) for who, part in _DIVISORS.items()]


class ProxyLimits:
    def __init__(self, settings: Settings, gate: Gate) -> None:
        self._failures = gate.failures
        self._rate = Rate(settings.max_proxy_requests_per_minute)
        requests = partial(_shares, settings.max_proxy_requests, "requests to clusters in progress")
        self._requests = requests()
        self._checks = requests()[0]
        """Credentials being checked, whose caller is not yet known."""
        self._streams = _shares(settings.max_proxy_streams, "streams to clusters open")
        PROXY_STREAMS.read = lambda: self._streams[0].taken

    async def checked(self, host: str, secret: str, check: Callable[[], Awaitable[T]]) -> T:
        with self._checks.held_by(secret):
            return await self._failures.checked(host, secret, check)

    @contextmanager
    def admitting(self, caller: Caller, cluster_id: str, *, is_stream: bool) -> Iterator[None]:
        subject = subject_of(caller)
        if seconds := self._rate.wait(subject):
            raise RateLimited(
                f"One caller may send {self._rate.per_minute} requests to clusters a minute.",
                seconds,
            )
        self._rate.spend(subject)
        holders: tuple[Hashable, ...] = subject, cluster_id, caller.account
        shares = self._streams if is_stream else self._requests
        with ExitStack() as stack:
            for slots, holder in zip(shares, holders, strict=True):
                stack.enter_context(slots.held_by(holder))
            yield
