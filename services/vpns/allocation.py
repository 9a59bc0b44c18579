"""Choosing among free addresses and blocks.

Unique indexes have the last word: of transactions that choose alike, one commits and the others
run again. If all took the lowest, one would win each round and a crowd would starve. So only a
request's first attempt takes the lowest, and later ones draw among many.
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
    """Lets a few of a crowd try at once. The rest wait before their time for retries begins."""
    return _queues.setdefault(account, asyncio.Semaphore(_AT_ONCE))


@lru_cache(maxsize=10_000)
def _attempts(request_id: str, account: str, member: str) -> Iterator[int]:
    """Counted by request, because the transaction that is repeated may be a caller's outer one."""
    return count()
