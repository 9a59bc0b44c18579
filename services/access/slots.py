"""Limits on what may be in progress at once in one process."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from entities.errors import Overloaded, RateLimited

RETRY_SECONDS = 2


class Slots:
    """A concurrency limit, with a lower limit for each holder."""

    def __init__(self, total: int, share: int, things: str, holder: str) -> None:
        self.total, self.share, self._things, self._holder = total, share, things, holder
        self.taken = 0
        self._held: dict[Hashable, int] = {}

    def require_space(self) -> None:
        if self.taken >= self.total:
            raise Overloaded(
                f"The server is at its limit of {self.total} {self._things}.", RETRY_SECONDS
            )

    def enter(self, holder: Hashable) -> None:
        self.require_space()
        if self._held.get(holder, 0) >= self.share:
            raise RateLimited(
                f"{self._holder} may have {self.share} {self._things}.", RETRY_SECONDS
            )
        self.take(holder)

    def take(self, holder: Hashable) -> None:
        """Take a slot even if that exceeds the limit."""
        self.taken += 1
        self._held[holder] = self._held.get(holder, 0) + 1

    def leave(self, holder: Hashable) -> None:
        self.taken -= 1
        if left := self._held.pop(holder) - 1:
            self._held[holder] = left

    @contextmanager
    def held_by(self, holder: Hashable) -> Iterator[None]:
        self.enter(holder)
        try:
            yield
        finally:
            self.leave(holder)
