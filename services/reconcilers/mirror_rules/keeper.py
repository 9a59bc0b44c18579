"""Follows the rules that select a cluster, over its mirror's connection. While none does, the
cluster is asked nothing."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from contextlib import aclosing, suppress
from functools import partial

from adapters.kubernetes import KubeError
from adapters.system.tasks import race, stop
from entities.access.accounts import Role
from entities.access.rules import Scope
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.mirror.descriptor import Source
from entities.mirror.observation import ObjectKey
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS
from entities.mirror_rules.rule import MIRROR_RULES, MirrorRule, Wanted, wanted_in
from entities.records.kind import CLUSTER_NAME
from entities.timing import TIMING
from services.reconcilers.mirror.list_and_watch import ListAndWatch
from services.reconcilers.mirror.withheld import PolledKinds
from services.reconcilers.mirror_rules.discovery import DEFINITIONS, VIEW_ROLES
from services.reconcilers.mirror_rules.removal import remove_mirror
from services.reconcilers.mirror_rules.resource import ResourceFollower, Session
from services.reconcilers.runtime.steps import Outcome
from services.records.feed import RecordFeed
from services.records.feed_topics import FellBehind, Topic

_NOTICES = ""
"""Among the tasks, which are otherwise named for their resources."""


class RulesKeeper:
    def __init__(self, feed: RecordFeed, cluster: ClusterRecord) -> None:
        self._feed, self._labels = feed, cluster.metadata.labels
        self._rules: list[MirrorRule] | None = None
        self._changed = asyncio.Event()
        self._followers: dict[str, ResourceFollower] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def follow_labels(self, cluster: ClusterRecord) -> None:
        self._labels = cluster.metadata.labels
        self._changed.set()

    async def run(self, session: Session) -> None:
        self._rules, self._followers, self._tasks = None, {}, {}
        try:
            await race(self._follow_rules(session), self._keep_adjusting(session))
        finally:
            await stop(*self._tasks.values())

    async def _follow_rules(self, session: Session) -> None:
        account = session.job.record.account_name
        topic = Topic(MIRROR_RULES, Scope(account, Role.ADMIN))
        read = partial(session.store.records(MIRROR_RULES, account).all, {})
        while True:
            with suppress(FellBehind):
                async with aclosing(self._feed.follow(topic)) as batches:
                    async for _ in batches:
                        self._rules = await self._feed.shared((MirrorRule, account), read)
                        self._changed.set()

    async def _keep_adjusting(self, session: Session) -> None:
        before = None
        while True:
            await self._changed.wait()
            self._changed.clear()
            for task in self._tasks.values():
                if task.done():
                    task.result()
            if self._rules is not None and (now := wanted_in(self._labels, self._rules)) != before:
                await self._adjust(session, before := now)

    async def _adjust(self, session: Session, wanted: Mapping[str, Wanted]) -> None:
        for resource, follower in list(self._followers.items()):
            if follower.wanted != wanted.get(resource):
                del self._followers[resource]
                await stop(self._tasks.pop(resource))
        if not wanted and _NOTICES in self._tasks:
            await stop(self._tasks.pop(_NOTICES))
        # One may have been made here after the rule's reconciler had looked.
        cluster = session.job.record
        mirrors = session.store.records(RESOURCE_MIRRORS, cluster.account_name)
        for each in await mirrors.all({CLUSTER_NAME: cluster.metadata.name}):
            if each.resource not in wanted:
                await remove_mirror(session.store, each)
        for resource in wanted.keys() - self._followers.keys():
            self._followers[resource] = ResourceFollower(session, resource, wanted[resource])
            self._start(resource, asyncio.create_task(self._followers[resource].run()))
        if wanted and _NOTICES not in self._tasks:
            self._start(_NOTICES, asyncio.create_task(self._notice_changes(session)))

    def _start(self, name: str, task: asyncio.Task[None]) -> None:
        self._tasks[name] = task
        task.add_done_callback(lambda _: self._changed.set())

    async def _notice_changes(self, session: Session) -> None:
        await race(
            _Notices(session, DEFINITIONS, self._wake).run(),
            _Notices(session, VIEW_ROLES, lambda _: self._wake(None)).run(),
        )

    def _wake(self, resources: Collection[str] | None) -> None:
        for resource, follower in self._followers.items():
            if resources is None or resource in resources:
                follower.due.set()


class _Notices:
    """Tells the names of the objects that change, and None after a list. It only saves waiting for
    the next review, so its own failures are not reported."""

    def __init__(
        self, session: Session, source: Source, tell: Callable[[Collection[str] | None], None]
    ) -> None:
        self.source, self.cluster = source, session.findings.cluster
        self._session, self._tell = session, tell

    async def run(self) -> None:
        kube, limiter = self._session.kube, self._session.job.throttle.bulk
        while True:
            with suppress(KubeError):
                await ListAndWatch(kube, self, self, limiter, PolledKinds(kube)).run()
            await asyncio.sleep(TIMING.mirror_rule_retry)

    async def begin_list(self) -> None: ...

    async def take_page(self, objects: list[Document]) -> None: ...

    async def end_list(self) -> None:
        self._tell(None)

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        if changes:
            self._tell({name for _, name in changes})

    def behind(self, check: str, message: str) -> None: ...

    def caught_up(self, check: str) -> None: ...

    def note(self, check: str, outcome: Outcome) -> None: ...
