"""Throttles an address that keeps sending wrong credentials, but not others who share it.

A limit that let every right credential through would not slow guessing at all. So an address that
is over it has no short credential checked, unless this process has accepted that one before. Long
ones, which are all that the server and issuers make, cannot be guessed: they are still checked, at
a rate that only protects the database. Repeating one wrong credential, as a forgotten job does, is
no guess, and counts against that credential alone.
"""

import time
from collections.abc import Awaitable, Callable
from ipaddress import IPv6Address, ip_address, ip_network
from typing import TypeVar

from cachetools import LRUCache

from entities.access.accounts import secret_digest
from entities.errors import RateLimited, Unauthenticated
from services.access.rate_limits import MAX_KEYS, Clock, Rate

T = TypeVar("T")

UNGUESSABLE_LENGTH = 32
FURTHER_CHECKS_PER_MINUTE = 6_000


class TooManyFailures(RateLimited):
    def __init__(self, seconds: float) -> None:
        super().__init__("Too many failed sign-ins from your address.", seconds)


def network_of(host: str) -> str:
    """The key that identifies a client. For IPv6 it is the /64, since one client has all of it."""
    try:
        address = ip_address(host)
    except ValueError:
        return "unknown"
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
    return str(address)


class FailedSignIns:
    def __init__(self, per_minute: int, clock: Clock = time.monotonic) -> None:
        self._guesses, self._repeats = Rate(per_minute, clock), Rate(per_minute, clock)
        self._further = Rate(FURTHER_CHECKS_PER_MINUTE, clock)
        self._accepted = LRUCache[str, None](MAX_KEYS)

    async def checked(self, host: str, secret: str, check: Callable[[], Awaitable[T]]) -> T:
        """`check` raises `Unauthenticated` if the secret is wrong."""
        digest = secret_digest(secret)
        try:
            if digest in self._accepted:
                result = await check()
            else:
                result = await self._first_check(network_of(host), secret, digest, check)
        except Unauthenticated:
            self._accepted.pop(digest, None)
            raise
        self._accepted[digest] = None
        return result

    async def _first_check(
        self, network: str, secret: str, digest: str, check: Callable[[], Awaitable[T]]
    ) -> T:
        attempt, over = (network, digest), self._guesses.wait(network)
        if over and (len(secret) < UNGUESSABLE_LENGTH or self._further.wait(network)):
            raise TooManyFailures(over)
        if seconds := self._repeats.wait(attempt):
            raise TooManyFailures(seconds)
        try:
            return await check()
        except Unauthenticated:
            if over:
                self._further.spend(network)
                raise TooManyFailures(over) from None
            # Concurrent checks all count, so a burst past the limit is paid for by a longer wait.
            if attempt not in self._repeats:
                self._guesses.spend(network)
            self._repeats.spend(attempt)
            raise
