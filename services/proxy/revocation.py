"""Detects that the caller of an open request has lost the right to it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from cachetools import TTLCache

from adapters.system.tasks import Tasks, stop
from entities.access.streams import still_covers
from entities.errors import Conflict, Forbidden, Unavailable
from entities.timing import TIMING
from services.proxy.admitting import Admitted

Admit = Callable[[], Awaitable[Admitted]]


class StreamWatch:
    """The requests of one credential to one cluster share each check."""

    def __init__(self) -> None:
        self._running = Tasks()
        self._latest: TTLCache[object, tuple[float, asyncio.Future[Admitted]], float]
        self._latest = TTLCache(100_000, 60)

    async def close(self) -> None:
        await stop(*self._running)

    async def raise_when_lost(
        self, key: object, admit: Admit, at_start: Admitted, namespace: str | None
    ) -> None:
        """`admit` authenticates the request again, and equal keys stand for equal calls of it.

        A database's election does not end a request, but a longer outage does: it could hide a
        revocation from this replica alone.
        """
        confirmed = time.monotonic()
        while True:
            await asyncio.sleep(TIMING.proxy_recheck)
            started, check = self._check(key, admit, since=confirmed)
            try:
                async with asyncio.timeout(confirmed + TIMING.proxy_unconfirmed - time.monotonic()):
                    _require_no_loss(at_start, await asyncio.shield(check), namespace)
            except (Unavailable, TimeoutError):
                if time.monotonic() - confirmed >= TIMING.proxy_unconfirmed:
                    raise Unavailable("The database is not answering.") from None
            else:
                confirmed = started

    def _check(
        self, key: object, admit: Admit, since: float
    ) -> tuple[float, asyncio.Future[Admitted]]:
        latest, moment = self._latest.get(key), time.monotonic()
        if latest is None or latest[0] <= max(since, moment - TIMING.proxy_recheck):
            latest = self._latest[key] = moment, self._running.start(admit())
            latest[1].add_done_callback(lambda done: done.cancelled() or done.exception())
        return latest


def _require_no_loss(at_start: Admitted, current: Admitted, namespace: str | None) -> None:
    (first, was), (caller, cluster) = at_start, current
    name = cluster.metadata.name
    if cluster.id != was.id or was.cluster_uid not in (None, cluster.cluster_uid):
        raise Conflict(f"Cluster {name!r} has been replaced.")
    if not still_covers(caller.scope.groups_in(name), first.scope.groups_in(name), namespace):
        raise Forbidden("The grant has ended or was narrowed.")
