"""Stands between a cluster's warnings and the store, so that a storm of them costs little.

The watch is always read at full speed, since an API server drops a slow watcher. Changes wait here,
where a repeat replaces its predecessor and the oldest give way, and are written at a fixed rate.
"""

import asyncio
import heapq
from collections.abc import Mapping
from datetime import datetime

from entities.base import Document, now
from entities.mirror import warnings
from entities.mirror.observation import ObjectKey, object_key
from entities.records.status import CAPPED, CATCHING_UP, CheckState
from entities.timing import TIMING
from services.reconcilers.mirror.findings import Findings
from services.reconcilers.mirror.list_and_watch import BACKLOG, Sink
from services.reconcilers.runtime.steps import Outcome
from services.reconcilers.runtime.throttle import ConcurrencyLimiter

_AT_ONCE = 100
_UNSTORED = Outcome(CheckState.PASSED, BACKLOG, CATCHING_UP)


class BoundedWarnings:
    def __init__(self, mirror: Sink, findings: Findings, limiter: ConcurrencyLimiter) -> None:
        self.source = mirror.source
        self._mirror, self._findings, self._limiter = mirror, findings, limiter
        self._kept: dict[ObjectKey, datetime] = {}
        """When each was last seen, whether it is stored or waits."""
        self._waiting: dict[ObjectKey, Document] = {}
        self._stored: set[ObjectKey] = set()
        self._newest_left_out: datetime | None = None
        self._has_work, self._writing = asyncio.Event(), asyncio.Lock()
        self._is_listing = True
        self._fault: Exception | None = None

    async def begin_list(self) -> None:
        async with self._writing:
            self._kept, self._waiting, self._newest_left_out = {}, {}, None
            self._is_listing, self._fault = True, None

    async def take_page(self, objects: list[Document]) -> None:
        self._take({object_key(each): each for each in objects})

    async def end_list(self) -> None:
        listed, self._waiting = self._waiting, {}
        await self._mirror.begin_list()
        await self._mirror.take_page(list(listed.values()))
        await self._mirror.end_list()
        self._stored, self._is_listing = set(listed), False
        self._report()
        self._has_work.set()

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        """A bookmark calls it every minute, with no changes."""
        if self._fault:
            raise self._fault
        self._take(changes)
        self._has_work.set()

    async def keep_writing(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            written = 0
            async with self._writing:
                try:
                    written = 0 if self._is_listing else await self._write_newest()
                except Exception as error:
                    # The watch raises it, and so it is handled as for any other kind.
                    self._is_listing, self._fault = True, error
                    self._findings.remark(self.source.check, _UNSTORED)
            await asyncio.sleep(written * TIMING.mirror_warning_pause)

    def _take(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        for key, event in changes.items():
            if event:
                self._kept[key] = warnings.seen_between(event)[1]
                self._waiting[key] = warnings.without_bulk(event)
            else:
                self._forget(key)
        expired = now() - warnings.KEPT_FOR
        for key in [key for key, seen in self._kept.items() if seen < expired]:
            self._forget(key)
        extra = len(self._kept) - warnings.MAX_WARNINGS
        for key in heapq.nsmallest(extra, self._kept, key=self._kept.__getitem__):
            self._newest_left_out = max(self._kept[key], self._newest_left_out or expired)
            self._forget(key)

    def _forget(self, key: ObjectKey) -> None:
        self._kept.pop(key, None)
        self._waiting.pop(key, None)

    async def _write_newest(self) -> int:
        """Returns how many it wrote. Deletions are one statement, so all are made at once."""
        newest = heapq.nlargest(_AT_ONCE, self._waiting, key=self._kept.__getitem__)
        changes: dict[ObjectKey, Document | None] = dict.fromkeys(self._stored - self._kept.keys())
        changes |= {key: self._waiting.pop(key) for key in newest}
        self._stored = {*(self._stored & self._kept.keys()), *newest}
        if self._waiting:
            self._has_work.set()
        self._report()
        if changes:
            async with self._limiter.slot():
                await self._mirror.take_changes(changes)
        return max(len(newest), bool(changes))

    def _report(self) -> None:
        left_out, message = self._newest_left_out, ""
        if left_out and now() - left_out < warnings.KEPT_FOR:
            message = f"Only the newest {warnings.MAX_WARNINGS:,} warnings are kept."
        elif self._waiting:
            message = "Warnings arrive faster than they are stored, so the newest come first."
        remark = Outcome(CheckState.PASSED, message, CAPPED if message else "")
        self._findings.remark(self.source.check, remark)
