"""Noticing that a credential has stopped working while a connection that it opened lasts."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from entities.access.rules import Caller
from entities.errors import Unauthenticated, Unavailable
from entities.timing import TIMING
from services.access.authentication import authenticate
from services.backend import Backend

_LONGEST_UNCHECKED_SECONDS = 60


@dataclass(frozen=True)
class _Grant:
    secret: str = field(repr=False)
    account: str | None
    rights: tuple[object, ...]


class AccessWatch:
    """Connections with the same credential share its checks."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._checks: dict[_Grant, asyncio.Future[Exception]] = {}
        self._users: Counter[_Grant] = Counter()

    async def raise_when_lost(self, secret: str, account: str | None, caller: Caller) -> None:
        """`caller` is whom `secret` and `account` stood for at first."""
        grant = _Grant(secret, account, _rights(caller))
        if grant not in self._checks or self._checks[grant].done():
            self._checks[grant] = asyncio.ensure_future(self._loss(grant))
        self._users[grant] += 1
        try:
            raise await asyncio.shield(self._checks[grant])
        finally:
            self._users[grant] -= 1
            if not self._users[grant]:
                del self._users[grant]
                self._checks.pop(grant).cancel()

    async def _loss(self, grant: _Grant) -> Exception:
        checked = time.monotonic()
        while True:
            await asyncio.sleep(TIMING.revocation_poll)
            try:
                caller = await authenticate(self._backend, grant.secret, grant.account, "")
            except Unavailable as error:
                if time.monotonic() - checked > _LONGEST_UNCHECKED_SECONDS:
                    return error
            except Exception as error:
                return error
            else:
                if _rights(caller) != grant.rights:
                    return Unauthenticated("The token's role has changed. Connect again.")
                checked = time.monotonic()


def _rights(caller: Caller) -> tuple[object, ...]:
    return caller.author.user_id, caller.scope
