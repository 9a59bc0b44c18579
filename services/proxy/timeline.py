"""Writes users' activity in clusters to the timeline, in batches, and never in a request's way."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import structlog

from adapters.mongo.store import Store
from adapters.system.tasks import Tasks, stop
from entities.access.rules import Caller
from entities.errors import Unavailable
from entities.events.event import (
    AUDIT,
    KUBERNETES_KIND,
    MAX_CHANGES,
    AuditAction,
    AuditEntry,
    FieldChange,
)
from entities.proxy.activity import Activity, Burst
from entities.timing import TIMING

log = structlog.get_logger()

_MAX_SUMMED = 1000
_MAX_GROUPS = 20
_CLOSING_SECONDS = 5


@dataclass
class _Author:
    caller: Caller
    cluster: str
    burst: Burst = field(default_factory=Burst)

    def entry(self, action: AuditAction, name: str, **details: Any) -> AuditEntry:
        return AuditEntry(
            account_name=self.caller.account,
            display_name=name,
            created_by=self.caller.author,
            action=action,
            subject_kind=KUBERNETES_KIND,
            cluster_name=self.cluster,
            **details,
        )


class ProxyTimeline:
    def __init__(self, store: Store) -> None:
        self._store, self._tasks = store, Tasks()
        self._authors: dict[tuple[str, str, str], _Author] = {}
        self._unwritten: dict[str, list[AuditEntry]] = {}
        """By account. Each has a task that writes them."""

    def record(self, caller: Caller, cluster: str, activity: Activity) -> None:
        key = caller.account, cluster, caller.author.user_id
        if (author := self._authors.get(key)) is None:
            author = self._authors[key] = _Author(caller, cluster)
            self._tasks.start(self._sum_up_periods(key))
        if author.burst.gets_own_event(activity):
            has_failed = activity.status is None or activity.status >= 400
            entry = author.entry(
                activity.action,
                activity.object,
                namespace=activity.namespace,
                message=f"{activity.verb} {activity.object}: {activity.result}",
                reason=activity.result if has_failed else None,
                request_id=caller.request_id,
            )
            self._add(entry)
        elif len(author.burst.summed) >= _MAX_SUMMED:
            self._sum_up(author)
            author.burst.summed.clear()

    async def close(self) -> None:
        for author in self._authors.values():
            self._sum_up(author)
        await stop(*self._tasks)
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                for account in self._unwritten:
                    await self._write(account)
        if lost := sum(map(len, self._unwritten.values())):
            log.error("the proxy's last events could not be stored", events=lost)

    async def _sum_up_periods(self, key: tuple[str, str, str]) -> None:
        author = self._authors[key]
        while True:
            await asyncio.sleep(TIMING.proxy_summary)
            if not author.burst.summed:
                del self._authors[key]
                return
            self._sum_up(author)
            author.burst.next_period()

    def _sum_up(self, author: _Author) -> None:
        for entry in _summaries(author):
            self._add(entry)

    def _add(self, entry: AuditEntry) -> None:
        if entry.account_name not in self._unwritten:
            self._unwritten[entry.account_name] = []
            self._tasks.start(self._write_all(entry.account_name))
        self._unwritten[entry.account_name].append(entry)

    async def _write_all(self, account: str) -> None:
        """No request is admitted while the database is down, so the backlog stays small."""
        while self._unwritten[account]:
            try:
                await self._write(account)
            except Unavailable:
                pass
            except Exception:
                log.exception("the proxy's events could not be stored")
                break
            await asyncio.sleep(TIMING.write_batch)
        del self._unwritten[account]

    async def _write(self, account: str) -> None:
        """Repeating it after a lost answer adds nothing twice."""
        batch = list(self._unwritten[account])
        await self._store.records(AUDIT, account).replace(batch)
        del self._unwritten[account][: len(batch)]


def _summaries(author: _Author) -> Iterator[AuditEntry]:
    """One for each action and namespace, so that guests see theirs. Nothing is left out."""
    summed = author.burst.summed
    is_scattered = len({each.namespace for each in summed}) > _MAX_GROUPS
    groups = defaultdict[tuple[AuditAction, str | None], list[Activity]](list)
    for each in summed:
        groups[each.action, None if is_scattered else each.namespace].append(each)
    for (action, namespace), all_of_them in groups.items():
        for start in range(0, len(all_of_them), MAX_CHANGES):
            part = all_of_them[start : start + MAX_CHANGES]
            yield _summary(author, action, namespace, Counter({it: summed[it] for it in part}))


def _summary(
    author: _Author, action: AuditAction, namespace: str | None, counts: Counter[Activity]
) -> AuditEntry:
    objects = {each.object for each in counts}
    verbs = Counter[str]()
    for each, count in counts.items():
        verbs[f"{each.verb} ({each.result})"] += count
    changes = [
        FieldChange(
            path=each.object,
            after={"verb": each.verb, "namespace": each.namespace, "result": each.result}
            | {"count": count},
        )
        for each, count in counts.items()
    ]
    return author.entry(
        action,
        f"{len(objects)} objects" if len(objects) > 1 else objects.pop(),
        namespace=namespace,
        message="Further requests: " + ", ".join(f"{n} {what}" for what, n in verbs.items()),
        changes=changes,
    )
