"""Lists one kind of object and then watches it, as client-go's reflector does.

A watch that stays silent may be dead, so it is hung up on. But an API server sends no bookmarks for
events, nor for a kind that has not changed. So until a watch has had one, the server is asked to
end it a little earlier, which shows that it was alive and keeps its connection for the next.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import Protocol

import structlog

from adapters.kubernetes import Failure, KubeClient, KubeError, Page
from adapters.kubernetes.failures import tolerating
from adapters.mongo.reconciling.leases import LeaseLost
from adapters.system.tasks import Backoff
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.errors import ApiError
from entities.mirror.descriptor import Source
from entities.mirror.observation import ObjectKey, object_key
from entities.timing import TIMING
from services.clusters.credentials import verify_identity
from services.reconcilers.mirror.findings import LISTING
from services.reconcilers.mirror.withheld import WITHHOLDING, withheld
from services.reconcilers.runtime.steps import Outcome, failed
from services.reconcilers.runtime.throttle import ConcurrencyLimiter

log = structlog.get_logger()

_HEALTHY_WATCH_SECONDS = 10
_SHARE_OF_SILENCE = 0.9
INTERNAL_ERROR = "The server could not store these objects. Its log has the cause."
BACKLOG = "Changes are waiting to be stored."
_NO_WATCH = "The watch has ended, and is being resumed."
# These concern one kind of object; the others are still worth mirroring.
_FAILURES_OF_ONE_KIND = (Failure.PERMISSION, Failure.NOT_FOUND, Failure.INVALID, Failure.SERVER)
# Load balancers cut long connections. That alone is no reason to list again.
_RESUMABLE = (Failure.CONNECTION, Failure.TIMEOUT)


class Sink(Protocol):
    source: Source

    async def begin_list(self) -> None: ...

    async def take_page(self, objects: list[Document]) -> None: ...

    async def end_list(self) -> None:
        """The list is complete, so any object that it did not include was deleted."""

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        """The latest state of each object; None for one that was deleted."""


class Progress(Protocol):
    """Hears how a list and watch stands, as `Findings` does."""

    cluster: ClusterRecord

    def behind(self, check: str, message: str) -> None: ...

    def caught_up(self, check: str) -> None: ...

    def note(self, check: str, outcome: Outcome) -> None: ...


class Withheld(Protocol):
    async def until_offered(self, source: Source, failure: Failure) -> None: ...


class ListAndWatch:
    def __init__(
        self,
        kube: KubeClient,
        sink: Sink,
        findings: Progress,
        limiter: ConcurrencyLimiter,
        withheld: Withheld | None = None,
    ) -> None:
        """With `withheld`, a cluster may refuse the kind, or lack it, and still be ready."""
        self._withheld = withheld
        self._kube, self._sink, self._findings, self._limiter = kube, sink, findings, limiter
        self._source, self._version = sink.source, ""
        self._lag_timer: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        """Raises the errors that affect the whole cluster."""
        backoff, check, findings = Backoff(longest=30), self._source.check, self._findings
        refusal: Failure | None = None
        while True:
            if refusal and self._withheld:
                await self._withheld.until_offered(self._source, refusal)
            else:
                findings.behind(check, LISTING)
            started, retry_after, refusal = time.monotonic(), 0.0, None
            try:
                await self._list()
                await self._follow()
            except KubeError as error:
                retry_after = error.retry_after
                refusal = self._note(error)
            except (ApiError, LeaseLost):
                raise
            except Exception:
                # A bug here must not leave the kind looking current, or stop the other kinds.
                log.exception("mirroring failed", cluster=findings.cluster.id, kind=check)
                findings.note(check, failed(INTERNAL_ERROR, "INTERNAL"))
            finally:
                self._stop_lag_timer()
            if time.monotonic() - started > _HEALTHY_WATCH_SECONDS:
                backoff.reset()
            if not refusal:
                await asyncio.sleep(max(retry_after, backoff.next()))

    def _note(self, error: KubeError) -> Failure | None:
        """Returns the failure if it means that the kind is withheld."""
        check, findings = self._source.check, self._findings
        if self._withheld and error.failure in WITHHOLDING:
            name = findings.cluster.metadata.name
            findings.note(check, withheld(self._source, name, error.failure))
            return error.failure
        if error.failure is Failure.EXPIRED:
            findings.behind(check, LISTING)
        elif error.failure in _FAILURES_OF_ONE_KIND:
            findings.note(check, failed(str(error), error.failure))
        else:
            raise error
        return None

    async def _list(self) -> None:
        path, selectors = self._source.path, self._source.selectors
        size, brief = self._source.page_size, self._source.metadata_only
        paged: Document = {**selectors, "limit": size} if size else {**selectors}
        async with self._limiter.slot():
            await verify_identity(self._kube, self._findings.cluster)
            with tolerating(Failure.EXPIRED):
                return await self._store(self._kube.list_pages(path, paged, metadata_only=brief))
            # The continue token has expired, and would again on another paged list.
            return await self._store(self._kube.list_at_once(path, selectors, metadata_only=brief))

    async def _store(self, pages: AsyncIterator[Page]) -> None:
        with self._limiter.working():
            await self._sink.begin_list()
        async for page in pages:
            with self._limiter.working():
                await self._sink.take_page(page.items)
            self._version = page.resource_version
        with self._limiter.working():
            await self._sink.end_list()

    async def _follow(self) -> None:
        backoff, silence = Backoff(longest=30), self._kube.idle_timeout
        is_verified, has_bookmarks = True, False
        while True:
            started, pause, is_on_time = time.monotonic(), 0.0, False
            limit = 0 if has_bookmarks else int(silence * _SHARE_OF_SILENCE)
            try:
                has_bookmarks = await self._watch(limit, is_verified=is_verified)
                is_on_time = 0 < limit <= time.monotonic() - started < silence
            except KubeError as error:
                if not (error.is_throttling or error.failure in _RESUMABLE):
                    raise
                pause = error.retry_after
            self._start_lag_timer(_NO_WATCH)
            if is_on_time:
                is_verified = False
                continue
            if time.monotonic() - started > _HEALTHY_WATCH_SECONDS:
                backoff.reset()
            else:
                pause = max(pause, backoff.next())
            await asyncio.sleep(pause)
            await self._verify_with_retries(backoff)
            is_verified, has_bookmarks = True, False

    async def _verify_with_retries(self, backoff: Backoff) -> None:
        while True:
            try:
                return await verify_identity(self._kube, self._findings.cluster)
            except KubeError as error:
                if not error.is_throttling:
                    raise
                await asyncio.sleep(max(error.retry_after, backoff.next()))

    async def _watch(self, limit: int, *, is_verified: bool) -> bool:
        """Whether it had a bookmark. Nothing is taken before the cluster's identity is verified."""
        source, has_bookmarks = self._source, False
        watch = self._kube.watch(
            source.path,
            self._version,
            self._caught_up,
            {**source.selectors, "timeoutSeconds": limit} if limit else source.selectors,
            metadata_only=source.metadata_only,
        )
        async with aclosing(watch) as batches:
            async for events in batches:
                self._start_lag_timer(BACKLOG)
                if not is_verified:
                    await self._verify_with_retries(Backoff(longest=30))
                    is_verified = True
                has_bookmarks |= any(each.type == "BOOKMARK" for each in events)
                await self._sink.take_changes(
                    {
                        object_key(each.object): None if each.type == "DELETED" else each.object
                        for each in events
                        if each.type != "BOOKMARK"
                    }
                )
                self._version = events[-1].object["metadata"]["resourceVersion"]
                del events
        return has_bookmarks

    def _caught_up(self) -> None:
        """The end of a list does not count: by then its snapshot may be old."""
        self._stop_lag_timer()
        self._findings.caught_up(self._source.check)

    def _start_lag_timer(self, message: str) -> None:
        self._lag_timer = self._lag_timer or asyncio.get_running_loop().call_later(
            TIMING.mirror_tolerated_lag, self._findings.behind, self._source.check, message
        )

    def _stop_lag_timer(self) -> None:
        if self._lag_timer:
            self._lag_timer.cancel()
            self._lag_timer = None
