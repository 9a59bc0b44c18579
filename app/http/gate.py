"""Rate and concurrency limits. Nothing queues here, and each process counts alone."""

from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

from starlette.requests import HTTPConnection

from app.settings.settings import Settings
from entities.access.rules import Caller
from entities.errors import ApiError, RateLimited
from services.access.failed_sign_ins import FailedSignIns, network_of
from services.access.rate_limits import Rate
from services.access.slots import Slots

T = TypeVar("T")

_CHECKING = object()


class Work:
    """One request's concurrency slot. It is released while the request is only waiting."""

    def __init__(self, requests: Slots, waits: Slots, holder: Hashable) -> None:
        self._requests, self._waits, self._holder = requests, waits, holder
        self._waiting = 0
        self._is_over = False
        self.refusal: ApiError | None = None
        """Why one of its waits had no slot."""

    def __enter__(self) -> Self:
        self._requests.enter(self._holder)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        if not self._waiting:
            self._requests.leave(self._holder)

    @contextmanager
    def waiting(self, account: str) -> Iterator[None]:
        """Around a long poll or a subscription. Either may outlive a request that has failed."""
        try:
            self._waits.enter(account)
        except ApiError as error:
            self.refusal = error
            raise
        if not (self._waiting or self._is_over):
            self._requests.leave(self._holder)
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            self._waits.leave(account)
            if not (self._waiting or self._is_over):
                self._requests.take(self._holder)


class Gate:
    def __init__(self, settings: Settings) -> None:
        self.failures = FailedSignIns(settings.max_failed_sign_ins_per_minute)
        # Separate, so that anonymous requests cannot evict a subject's count.
        self._subjects = Rate(settings.max_requests_per_minute)
        self._addresses = Rate(settings.max_requests_per_minute)
        requests, sockets = settings.max_requests_in_progress, settings.max_websockets
        self._requests = Slots(requests, _half(requests), "requests in progress", "One caller")
        self.sockets = Slots(sockets, _half(sockets), "WebSockets", "One account")
        self._waits = Slots(
            settings.max_subscriptions,
            settings.max_account_subscriptions,
            "waits and subscriptions",
            "One account",
        )

    async def checked(
        self, connection: HTTPConnection, secret: str, check: Callable[[], Awaitable[T]]
    ) -> T:
        """Every credential that arrives is checked through this."""
        self._requests.require_space()
        self._requests.take(_CHECKING)
        try:
            return await self.failures.checked(_host(connection), secret, check)
        finally:
            self._requests.leave(_CHECKING)

    def work_for(self, caller: Caller) -> Work:
        return self.work_as(subject_of(caller))

    def work_as(self, subject: str) -> Work:
        _spend(self._subjects, subject)
        return Work(self._requests, self._waits, subject)

    def work_for_anonymous(self, connection: HTTPConnection, route: str) -> Work:
        """All anonymous requests to a route share one caller's slots."""
        _spend(self._addresses, network_of(_host(connection)))
        return Work(self._requests, self._waits, ("anonymous", route))


def subject_of(caller: Caller) -> str:
    """All tokens, JWTs and sessions of a subject count together, in whichever account."""
    subject = caller.author.user_id
    # Without the prefix of an operator or an issuer, it is a name within one account.
    return subject if ":" in subject else f"{caller.account}/{subject}"


def _spend(rate: Rate, key: str) -> None:
    if seconds := rate.wait(key):
        raise RateLimited(f"One caller may send {rate.per_minute} requests a minute.", seconds)
    rate.spend(key)


def _half(total: int) -> int:
    return (total + 1) // 2


def _host(connection: HTTPConnection) -> str:
    client = connection.scope.get("client")
    return client[0] if client else ""
