"""Counting use against a rate, with bounded state."""

import time
from collections.abc import Callable, Hashable

from cachetools import LRUCache

MAX_KEYS = 50_000
"""Beyond this many, the least recently used key is evicted."""

Clock = Callable[[], float]


class Rate:
    """A token bucket for each key, which holds a minute's allowance and refills evenly."""

    def __init__(self, per_minute: int, clock: Clock = time.monotonic) -> None:
        self.per_minute, self._interval, self._clock = per_minute, 60 / per_minute, clock
        self._spent = LRUCache[Hashable, tuple[float, float]](MAX_KEYS)
        """By key: the amount spent, and when that was computed."""

    def __contains__(self, key: Hashable) -> bool:
        return key in self._spent

    def wait(self, key: Hashable) -> float:
        """Seconds until the key may spend again; 0 if it may now."""
        return max(self._owed(key, self._clock()) + 1 - self.per_minute, 0) * self._interval

    def spend(self, key: Hashable) -> None:
        """Spends even beyond the allowance, which then takes longer to refill."""
        moment = self._clock()
        self._spent[key] = self._owed(key, moment) + 1, moment

    def _owed(self, key: Hashable, moment: float) -> float:
        spent, since = self._spent.get(key, (0, moment))
        return max(spent - (moment - since) / self._interval, 0)
