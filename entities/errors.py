"""The errors that callers see. A message names the cause and the remedy, and never a secret."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Self


@dataclass(frozen=True)
class Violation:
    path: str
    """Dotted, from the argument down: `cluster.metadata.name`."""
    message: str


class ApiError(Exception):
    code: ClassVar[str]
    retryable: ClassVar[bool] = False
    retry_after: float = 0
    """Seconds to wait before trying again, where that is known."""


class OutsideError(Exception):
    """An outside system did not do what it was asked. The message is fit for viewers."""

    failure: str
    """The class of the failure, which becomes a check's `reason`."""
    is_pending = False
    """Whether the operation is still in progress."""
    is_permanent = False


class BadInput(ApiError, ValueError):
    """Also a `ValueError`, so that a model's validator can raise several violations."""

    code = "BAD_INPUT"

    def __init__(self, violations: Iterable[Violation]) -> None:
        self.violations = tuple(violations)
        super().__init__(
            "; ".join(f"{v.path}: {v.message}" if v.path else v.message for v in self.violations)
        )

    @classmethod
    def at(cls, path: str, message: str) -> Self:
        return cls([Violation(path, message)])

    @classmethod
    def raise_for(cls, violations: Iterable[Violation]) -> None:
        """Does nothing if there are none."""
        if found := tuple(violations):
            raise cls(found)

    def under(self, prefix: str) -> Self:
        """The same violations, as seen from the input that holds this one."""
        return type(self)(
            Violation(".".join(filter(None, (prefix, v.path))), v.message) for v in self.violations
        )


@contextmanager
def violations_under(prefix: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise error.under(prefix) from None


class NotFound(ApiError):
    code = "NOT_FOUND"


class AlreadyExists(ApiError):
    code = "ALREADY_EXISTS"


class Conflict(ApiError):
    code = "CONFLICT"


class InUse(ApiError):
    code = "IN_USE"


class Unauthenticated(ApiError):
    code = "UNAUTHENTICATED"


class Forbidden(ApiError):
    code = "FORBIDDEN"


class Unsupported(ApiError):
    code = "UNSUPPORTED"


class LimitExceeded(ApiError):
    code = "LIMIT_EXCEEDED"


class Unavailable(ApiError):
    code = "UNAVAILABLE"
    retryable = True


class _RetryLater(Exception):
    retry_after: float

    def __init__(self, cause: str, seconds: float) -> None:
        self.retry_after = math.ceil(seconds)
        super().__init__(f"{cause} Try again in {self.retry_after} s.")


class RateLimited(_RetryLater, LimitExceeded):
    """This caller has exceeded its rate limit."""

    retryable = True


class Overloaded(_RetryLater, Unavailable):
    """The server has reached its limit for all callers together."""


class StartupError(Exception):
    """The server or a command cannot start. The message tells the operator what to do."""


class NewerFormat(StartupError):
    """Only a newer fleetgraph may use the data, so trying again cannot help."""
