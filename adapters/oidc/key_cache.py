"""One issuer's signing keys, kept current with at most one fetch at a time and a pause between."""

import asyncio
import math
from collections.abc import Callable

import structlog

from adapters.oidc.provider import Provider, ProviderError, SigningKey
from entities.access.issuers import TrustedIssuer
from entities.base import Document
from entities.errors import Unavailable

log = structlog.get_logger()

PAUSE_SECONDS = 5
FRESH_SECONDS = 300
USABLE_SECONDS = 3600
"""How long keys outlast an outage of their issuer, and how long its discovery document is kept."""


class KeyCache:
    def __init__(self, issuer: TrustedIssuer, clock: Callable[[], float]) -> None:
        self._url, self._provider, self._clock = issuer.url, Provider(issuer), clock
        self._discovery: Document = {}
        self._keys: list[SigningKey] = []
        self._discovered_at = self._fetched_at = self._tried_at = -math.inf
        self._failure: str | None = None
        self._fetching: asyncio.Task[None] | None = None

    def known(self) -> list[SigningKey]:
        """Never waits. Keys that are getting old are fetched again in the background."""
        age = self._clock() - self._fetched_at
        if age > FRESH_SECONDS:
            self._start_fetch()
        return self._keys if age <= USABLE_SECONDS else []

    async def latest(self) -> list[SigningKey]:
        """Keys that were fetched at most a few seconds ago."""
        self._start_fetch()
        if self._fetching:
            # A caller that hangs up must not cancel the fetch that others wait for.
            await asyncio.shield(self._fetching)
        if self._failure:
            raise Unavailable(
                f"The keys of the issuer {self._url} cannot be read: {self._failure}. "
                "Try again shortly."
            )
        return self._keys

    async def discovery(self) -> Document:
        """The issuer's discovery document, which also names its endpoints for signing in."""
        if not self.known():
            await self.latest()
        return self._discovery

    def _start_fetch(self) -> None:
        if self._fetching is None and self._clock() - self._tried_at >= PAUSE_SECONDS:
            self._fetching = asyncio.create_task(self._fetch())

    async def _fetch(self) -> None:
        try:
            # After a failure, the keys may have moved.
            if self._failure or self._clock() - self._discovered_at > USABLE_SECONDS:
                self._discovery = await self._provider.discover()
                self._discovered_at = self._clock()
            self._keys = await self._provider.keys(self._discovery)
            self._fetched_at, self._failure = self._clock(), None
        except ProviderError as error:
            if self._failure != str(error):
                log.warning("an issuer's keys cannot be read", issuer=self._url, cause=str(error))
            self._failure = str(error)
        finally:
            self._tried_at, self._fetching = self._clock(), None
