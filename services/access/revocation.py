"""Detects that a credential was revoked or has expired while its connection is still open."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from entities.access.grants import Right
from entities.access.rules import Caller
from entities.errors import Unauthenticated, Unavailable
from entities.timing import TIMING
from services.access.authentication import Authenticator

_LONGEST_UNCHECKED_SECONDS = 60


class RightsChanged(Unavailable):
    """A new cluster that a selector matches is enough, so clients must just retry."""

    def __init__(self, caller: Caller) -> None:
        super().__init__("What the caller's grants reach has changed. Ask again.")
        self.caller = caller
        """With its new rights."""


@dataclass(frozen=True)
class _Credential:
    secret: str = field(repr=False)
    account: str | None
    standing: tuple[object, ...]
    rights: frozenset[Right]


class AccessWatch:
    """Connections with the same credential share its checks."""

    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator
        self._checks: dict[_Credential, asyncio.Future[Exception]] = {}
        self._users: Counter[_Credential] = Counter()

    async def raise_when_lost(self, secret: str, account: str | None, caller: Caller) -> None:
        """`caller` is the result of first authenticating `secret` and `account`."""
        credential = _Credential(secret, account, _standing(caller), caller.rights)
        if credential not in self._checks or self._checks[credential].done():
            self._checks[credential] = asyncio.ensure_future(self._loss(credential))
        self._users[credential] += 1
        try:
            raise await asyncio.shield(self._checks[credential])
        finally:
            self._users[credential] -= 1
            if not self._users[credential]:
                del self._users[credential]
                self._checks.pop(credential).cancel()

    async def _loss(self, credential: _Credential) -> Exception:
        checked = time.monotonic()
        while True:
            await asyncio.sleep(TIMING.revocation_poll)
            try:
                caller = await self._authenticator.authenticate(
                    credential.secret, credential.account, ""
                )
            except Unavailable as error:
                if time.monotonic() - checked > _LONGEST_UNCHECKED_SECONDS:
                    return error
            except Exception as error:
                return error
            else:
                if _standing(caller) != credential.standing:
                    return Unauthenticated("The token's role has changed. Connect again.")
                if caller.rights != credential.rights:
                    return RightsChanged(caller)
                checked = time.monotonic()


def _standing(caller: Caller) -> tuple[object, ...]:
    return caller.author.user_id, caller.scope.without_grants
