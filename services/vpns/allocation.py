"""Choosing among free addresses and blocks.

Unique indexes prevent duplicates: if transactions choose the same value, one commits and the others
retry. If all took the lowest, only one would succeed in each round. So only a request's first
attempt takes the lowest, and retries choose at random among many.
"""

import asyncio
import random
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice
from weakref import WeakValueDictionary

from entities.access.rules import Caller

_AT_ONCE = 8
_CHOICES_ON_RETRY = 512
_queues: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


def choose(free: Iterator[str], caller: Caller, member: str) -> str | None:
    """`member` says what the choice is for, as one request may make several."""
    is_retry = next(_attempts(caller.request_id, caller.account, member)) > 0
    candidates = list(islice(free, _CHOICES_ON_RETRY if is_retry else 1))
    return random.choice(candidates) if candidates else None


def queue_of(account: str) -> asyncio.Semaphore:
    """Limits an account's concurrent allocations. Time in the queue is not retry time."""
    return _queues.setdefault(account, asyncio.Semaphore(_AT_ONCE))


@lru_cache(maxsize=10_000)
def _attempts(request_id: str, account: str, member: str) -> Iterator[int]:
    """Counted by request, because the transaction that is repeated may be a caller's outer one."""
    return count()
