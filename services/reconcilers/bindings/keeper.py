"""Decides when a cluster's bindings are reviewed: when its rights or one of their namespaces
change, and every few minutes. It shares the mirror's connection, and never ends it."""

import asyncio
import random
from collections.abc import Mapping
from contextlib import aclosing, suppress
from functools import partial

import structlog

from adapters.kubernetes import KubeClient, KubeError
from adapters.mongo.store import Store
from adapters.system.tasks import Backoff, race, wait_for_event
from entities.access.accounts import Role
from entities.access.grants import GRANTS, Right
from entities.access.impersonation import member_namespaces
from entities.access.rules import Scope
from entities.base import Document, now
from entities.bindings.grant_index import GrantIndex
from entities.bindings.status import BindingsState, ClusterBindings
from entities.clusters.cluster import ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.clusters.service_account import service_account_of
from entities.errors import ApiError
from entities.mirror.observation import ObjectKey
from entities.timing import TIMING
from services.access.rights import GrantState
from services.clusters.credentials import ClusterConnector
from services.reconcilers.bindings.review import review
from services.reconcilers.mirror.findings import Findings
from services.reconcilers.mirror.list_and_watch import Sink
from services.reconcilers.runtime.throttle import ConcurrencyLimiter
from services.records.feed_topics import FellBehind, Topic

log = structlog.get_logger()

_FIRST_REVIEW_SECONDS = 10
_INTERNAL_ERROR = "The server could not review the bindings. Its log has the cause."


class BindingsKeeper:
    def __init__(
        self,
        connector: ClusterConnector,
        findings: Findings,
        limiter: ConcurrencyLimiter,
        access: ClusterAccess,
    ) -> None:
        self._connector, self._findings, self._limiter = connector, findings, limiter
        self._service_account = service_account_of(access)
        self._metadata = findings.cluster.metadata
        self._grants: GrantIndex | None = None
        self._rights: frozenset[Right] | None = None
        self._due, self._reviewed = asyncio.Event(), asyncio.Event()
        self._inputs_changed = asyncio.Event()

    def follow_labels(self, cluster: ClusterRecord) -> None:
        self._metadata = cluster.metadata
        self._inputs_changed.set()

    def notice_namespaces(self, names: set[str]) -> None:
        if any(each.namespace in names for each in self._rights or ()):
            self._due.set()

    async def until_first_review(self) -> None:
        """The mirror waits for it, so that a kubeconfig works as soon as its cluster is ready."""
        if self._findings.cluster.bindings is None:
            await wait_for_event(self._reviewed, _FIRST_REVIEW_SECONDS)

    async def run(self, kube: KubeClient) -> None:
        self._grants = self._rights = None
        await race(self._follow_grants(), self._keep_rights_current(), self._keep_reviewing(kube))

    async def _follow_grants(self) -> None:
        feed, account = self._connector.feed, self._findings.cluster.account_name
        topic = Topic(GRANTS, Scope(account, Role.ADMIN))
        read = partial(_index_of, self._connector.store, account)
        while True:
            with suppress(FellBehind):
                async with aclosing(feed.follow(topic)) as batches:
                    async for _ in batches:
                        self._grants = await feed.shared((GrantIndex, account), read)
                        self._inputs_changed.set()

    async def _keep_rights_current(self) -> None:
        while True:
            self._inputs_changed.clear()
            await wait_for_event(self._inputs_changed, self._work_out_rights())

    def _work_out_rights(self) -> float | None:
        """Returns the seconds until the first of their grants expires."""
        if self._grants is None:
            return None
        name, moment = self._metadata.name, now()
        covering = self._grants.covering(name, self._metadata.labels)
        live = [each for each in covering if not each.has_expired(moment)]
        rights = frozenset(right for grant in live for right in grant.rights_in(name))
        if rights != self._rights:
            self._rights = rights
            self._due.set()
        ends = ((each.expires_at - moment).total_seconds() for each in live if each.expires_at)
        return min(ends, default=None)

    async def _keep_reviewing(self, kube: KubeClient) -> None:
        retries, pause = Backoff(TIMING.bindings_review, TIMING.step_first_retry), None
        while True:
            await wait_for_event(self._due, pause)
            async with self._limiter.slot():
                self._work_out_rights()
                self._due.clear()
                if self._rights is None:
                    continue
                bindings = await self._review(kube, self._rights)
            self._findings.bound(
                bindings.model_copy(update={"service_account": self._service_account})
            )
            self._reviewed.set()
            if bindings.state is BindingsState.INCOMPLETE:
                pause = retries.next()
            else:
                pause = TIMING.bindings_review * random.uniform(0.75, 1)
                retries.reset()

    async def _review(self, kube: KubeClient, rights: frozenset[Right]) -> ClusterBindings:
        cluster = self._findings.cluster
        await self._findings.store_member_namespaces(member_namespaces(rights))
        try:
            return await review(kube, cluster, rights, self._service_account)
        except (KubeError, ApiError) as error:
            problem = f"The bindings could not be reviewed: {str(error).rstrip('.')}."
        except Exception:
            log.exception("reviewing bindings failed", cluster=cluster.id)
            problem = _INTERNAL_ERROR
        known = cluster.bindings or ClusterBindings(state=BindingsState.INCOMPLETE)
        return known.model_copy(update={"state": BindingsState.INCOMPLETE, "problems": [problem]})


async def _index_of(store: Store, account: str) -> GrantIndex:
    async def load() -> GrantIndex:
        return GrantIndex(await store.records(GRANTS, account).all({}))

    version = (await GrantState.read(store, account)).grants_version
    return await store.derived.get((GrantIndex, account), version, load)


class NoticedNamespaces:
    """The mirror's sink for namespaces, which also tells the keeper of their changes."""

    def __init__(self, sink: Sink, keeper: BindingsKeeper) -> None:
        self.source, self._sink, self._keeper = sink.source, sink, keeper

    async def begin_list(self) -> None:
        await self._sink.begin_list()

    async def take_page(self, objects: list[Document]) -> None:
        await self._sink.take_page(objects)

    async def end_list(self) -> None:
        await self._sink.end_list()

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        self._keeper.notice_namespaces({name for _, name in changes})
        await self._sink.take_changes(changes)
