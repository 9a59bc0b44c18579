"""Waiting for a record to be ready or gone. It is read again whenever the feed says it changed."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from adapters.system.tasks import race
from entities.access.accounts import Role
from entities.access.rules import Caller, Scope
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS, is_online, is_stale
from entities.errors import BadInput, Unavailable
from entities.mirror.descriptor import NAMESPACE, MirroredKind
from entities.mirror_rules.resource import RESOURCES
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS
from entities.records.changes import Wait, WaitCondition, WaitOutcome, WaitResult
from entities.records.kind import CLUSTER_NAME, NAME
from entities.records.readiness import Readiness, WaitCheckState
from entities.registry import RecordKind
from entities.vpns.vpn import VPN_NAME
from services.backend import Backend
from services.mirror_rules.resources import can_judge
from services.records import records
from services.records.feed import retry_outages
from services.records.feed_topics import Topic
from services.records.kinds import service_of, shown


async def wait_for(
    backend: Backend, caller: Caller, wanted: Wait, watch_client: Callable[[], Awaitable[object]]
) -> WaitResult:
    """`watch_client` runs beside the wait, and ends it by raising."""
    waiter = _Waiter(backend, caller, wanted)
    result = await waiter.look()
    if result.outcome is WaitOutcome.TIMED_OUT and wanted.timeout_seconds:
        following = asyncio.ensure_future(waiter.follow())
        timeout = asyncio.sleep(wanted.timeout_seconds)
        await race(following, timeout, watch_client(), _refuse_when_stopping(backend))
        result = await waiter.look() if following.cancelled() else following.result()
    return result


async def readiness_for(
    backend: Backend, caller: Caller, kind: RecordKind, record: Document
) -> Readiness:
    """With as much of a failure's details as the caller's role allows."""
    (record,) = await shown(backend, caller, kind, [record], {"checks"})
    if status_of := service_of(kind).status_of:
        record = record | {"status": await status_of(backend.store, caller, record)}
    return kind.descriptor.readiness(record)


async def _refuse_when_stopping(backend: Backend) -> None:
    await backend.feed.stopping.wait()
    raise Unavailable("The server is stopping. Send the wait again.")


class _Waiter:
    def __init__(self, backend: Backend, caller: Caller, wanted: Wait) -> None:
        self._backend, self._caller, self._wanted = backend, caller, wanted
        self._kind, self._where = wanted.kind.stored, wanted.where()
        self._subject = f"The {self._kind.describe(self._where)}"
        descriptor = wanted.kind.descriptor
        self._needs_cluster, self._cluster_path = descriptor.needs_cluster, descriptor.cluster_path
        self._is_in_needed_cluster = self._needs_cluster and self._cluster_path == CLUSTER_NAME
        self._object_kind: str | None = wanted.workload_kind
        self._id: str | None = None
        """The record that was found first. A later one of the same name is another."""

    async def follow(self) -> WaitResult:
        scope = self._caller.scope
        topics = [Topic(self._kind, scope, tuple(self._where.items()))]
        if self._is_in_needed_cluster or isinstance(self._kind, MirroredKind):
            topics.append(Topic(CLUSTERS, scope, ((NAME, self._where[CLUSTER_NAME]),)))
        if self._kind is RESOURCES:
            its_mirror = tuple((path, self._where[path]) for path in RESOURCE_MIRRORS.key)
            topics.append(Topic(RESOURCE_MIRRORS, Scope(scope.account, Role.ADMIN), its_mirror))
        async with aclosing(self._backend.feed.follow(*topics)) as news:
            while True:
                await anext(news)
                result = await retry_outages(self.look)
                if result.outcome is not WaitOutcome.TIMED_OUT:
                    return result

    async def look(self) -> WaitResult:
        """The result if the wait were to end now."""
        # The cluster is read first, so that the record is no older than the staleness check.
        cluster = await self._cluster_to_judge_by()
        result = await self._evaluate()
        is_outdated = cluster is not None and self._is_last_known_state(cluster)
        was_seen_to_go = self._id is not None and result.record_version is None
        if is_outdated and result.outcome is WaitOutcome.REACHED and not was_seen_to_go:
            result.outcome = WaitOutcome.TIMED_OUT
            result.message = (
                f"{self._subject} cannot be judged: cluster {self._cluster_name!r} is not "
                "being mirrored, so what is known of it is stale."
            )
        elif result.outcome is WaitOutcome.REACHED and not await self._rules_can_judge(result):
            result.outcome = WaitOutcome.TIMED_OUT
            result.message = (
                f"{self._subject} cannot be judged: {self._wanted.resource} is not mirrored there, "
                "or only in part."
            )
        return result

    async def _rules_can_judge(self, result: WaitResult) -> bool:
        """An object of a mirror rule also leaves the store with its rule, or for want of room."""
        store, is_stored = self._backend.store, result.record_version is not None
        return self._kind is not RESOURCES or await can_judge(
            store, self._caller, self._where, is_stored=is_stored
        )

    async def _cluster_to_judge_by(self) -> Document | None:
        kind, wanted = self._kind, self._wanted
        needs_contact = wanted.condition is WaitCondition.READY and self._needs_cluster
        if not (needs_contact or isinstance(kind, MirroredKind)):
            return None
        clusters = self._backend.store.records(CLUSTERS, self._caller.scope)
        return next(iter(await clusters.documents({NAME: self._cluster_name})), None)

    def _is_last_known_state(self, cluster: Document) -> bool:
        if isinstance(self._kind, MirroredKind):
            return is_stale(cluster, self._kind.checks_of(self._object_kind))
        # No status changes while no reconciler runs, as after a restore.
        last_answer = cluster.get("lastOnlineAt")
        return last_answer is not None and not is_online(last_answer)

    @property
    def _cluster_name(self) -> object:
        return self._where[self._cluster_path]

    async def _evaluate(self) -> WaitResult:
        record, for_ready = await self._record(), self._wanted.condition is WaitCondition.READY
        if record is None:
            outcome = WaitOutcome.FAILED if for_ready else WaitOutcome.REACHED
            return WaitResult(outcome=outcome, message=f"{self._subject} is deleted.")
        readiness = await readiness_for(self._backend, self._caller, self._wanted.kind, record)
        is_deleting = record["markedForDeletion"]
        if for_ready != is_deleting:
            readiness = await self._with_its_cluster(readiness) if for_ready else readiness
        else:
            # The checks are about a deletion and the wait is for readiness, or the reverse.
            readiness = replace(readiness, failure=None)
        outcome, words = _verdict(readiness, for_ready=for_ready, is_deleting=is_deleting)
        return WaitResult(
            outcome=outcome,
            message=f"{self._subject} {words}",
            record_version=record["recordVersion"],
            checks=readiness.checks,
            failed_check=readiness.failure,
        )

    async def _record(self) -> Document | None:
        stored = self._backend.store.records(self._kind, self._caller.scope)
        found = await stored.documents({"_id": self._id} if self._id else self._where, limit=2)
        if len(found) > 1:
            argument = "namespace" if NAMESPACE in self._kind.key else VPN_NAME
            if found[0].get("kind") != found[1].get("kind"):
                argument = "workloadKind"
            raise BadInput.at(argument, f"is needed: several {self._kind.noun}s have this name")
        if found:
            self._id, self._object_kind = found[0]["_id"], found[0].get("kind")
            return found[0]
        if self._id is None and self._wanted.condition is WaitCondition.READY:
            raise records.missing(self._kind, self._caller.account, self._where)
        return None

    async def _with_its_cluster(self, readiness: Readiness) -> Readiness:
        """A pool or a release would wait for ever for a cluster that has failed to come up."""
        if readiness.is_ready or readiness.failure or not self._is_in_needed_cluster:
            return readiness
        clusters = self._backend.store.records(CLUSTERS, self._caller.scope)
        for cluster in await clusters.documents({NAME: self._where[CLUSTER_NAME]}):
            failure = (
                await readiness_for(self._backend, self._caller, RecordKind.CLUSTER, cluster)
            ).failure
            if failure and not is_online(cluster.get("lastOnlineAt")):
                failure.title = f"Cluster {value_at(cluster, NAME)}: {failure.title}"
                return replace(readiness, failure=failure)
        return readiness


def _verdict(
    readiness: Readiness, *, for_ready: bool, is_deleting: bool
) -> tuple[WaitOutcome, str]:
    if for_ready and is_deleting:
        return WaitOutcome.FAILED, "is being deleted."
    if for_ready and readiness.is_ready:
        return WaitOutcome.REACHED, "is ready."
    if failure := readiness.failure:
        return WaitOutcome.FAILED, f"has failed. {failure.title}: {failure.message}"
    if not (for_ready or is_deleting):
        return WaitOutcome.TIMED_OUT, "is still there. Nobody has asked for its deletion."
    words = "is not ready yet." if for_ready else "is still being deleted."
    open_steps = [each for each in readiness.checks if each.state is not WaitCheckState.PASSED]
    failing = [each for each in open_steps if each.state is WaitCheckState.FAILED]
    if step := next(iter(failing or open_steps), None):
        words += f" {step.title}: {step.message or 'waiting.'}"
    return WaitOutcome.TIMED_OUT, words
