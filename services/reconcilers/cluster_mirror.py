"""Keeps a cluster connected and mirrored, and reports each part as a check.

A failure of the connection ends the session and leaves the mirrored records as they are. The next
session lists everything again, which is how deletes missed in between are caught up.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from itertools import count
from typing import Any

import structlog

from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.mongo.leases import LeaseLost
from entities.base import now
from entities.cluster import ONLINE_FOR, ClusterRecord, is_online
from entities.errors import ApiError
from entities.kubeconfig import ClusterAccess
from entities.mirrored import MIRRORED_KINDS, SERVICES, MirroredKind
from entities.mirroring import object_key
from entities.status import CheckMeta, Progress
from services.backend import Backend
from services.cluster_access import DifferentCluster, verify_identity
from services.reconcilers.ingress_domains import IngressDomains
from services.reconcilers.job import Job, Superseded
from services.reconcilers.mirrored_objects import MirroredObjects
from services.reconcilers.service_addresses import ServiceAddresses
from services.reconcilers.sink import Sink
from services.reconcilers.tasks import Backoff, race, wait_for_event

log = structlog.get_logger()

_OUR_FAULT = "The server could not store these objects. Its log has the cause."
_QUEUED = "The server is busy with other clusters, and has yet to list these again."
HEARTBEAT_SECONDS = 15
THOROUGH_EVERY = 4
"""Every so many heartbeats also look at what seldom changes."""
_HEALTHY_WATCH_SECONDS = 10
_BOOTING_SECONDS = 2
_OTHER_LISTS_SECONDS = 0.5
CONNECTION, _IDENTITY = "connection", "identity"
MIRROR_STEPS = (
    CheckMeta(name=CONNECTION, title="Reach the API server"),
    CheckMeta(name=_IDENTITY, title="Recognise the cluster"),
    *(CheckMeta(name=kind.resource, title=f"Mirror {kind.noun}s") for kind in MIRRORED_KINDS),
    CheckMeta(name=IngressDomains.check, title="Mirror the hosts of Ingresses"),
)
# These concern one kind of object; the others are still worth mirroring.
_FAILURES_OF_ONE_KIND = (Failure.PERMISSION, Failure.NOT_FOUND, Failure.INVALID, Failure.SERVER)


async def keep_mirrored(
    backend: Backend,
    job: Job[Any],
    progress: Progress,
    access: ClusterAccess,
    is_booting: Callable[[], bool] = lambda: False,
) -> None:
    """Runs until cancelled. While a cluster boots, it is expected not to answer."""
    cluster: ClusterRecord = job.record
    if not is_online(cluster.last_online_at):
        _reset(progress)
    backoff = Backoff(longest=HEARTBEAT_SECONDS)
    while True:
        try:
            async with KubeClient(access, backend.egress) as kube:
                await _Session(backend, job, progress, kube, backoff).run()
        except KubeError as error:
            if is_booting() and error.failure is not Failure.EGRESS:
                _reset(progress, keeping=(CONNECTION,))
                progress.waiting(CONNECTION, "The API server has not started yet.")
            else:
                failing = _IDENTITY if error.failure is Failure.PERMISSION else CONNECTION
                _reset(progress, keeping=(CONNECTION, failing))
                progress.failed(failing, str(error), error.failure)
        except DifferentCluster as error:
            _reset(progress, keeping=(CONNECTION, _IDENTITY))
            progress.failed(_IDENTITY, str(error), "DIFFERENT_CLUSTER")
        await job.publish()
        await asyncio.sleep(_BOOTING_SECONDS if is_booting() else backoff.next())


def _reset(progress: Progress, keeping: tuple[str, ...] = ()) -> None:
    for step in MIRROR_STEPS:
        if step.name not in keeping:
            progress.waiting(step.name)


def _sink(backend: Backend, job: Job[ClusterRecord], kind: MirroredKind[Any]) -> Sink:
    mirror = MirroredObjects(backend.store, job, kind)
    return ServiceAddresses(backend.store, job, mirror) if kind is SERVICES else mirror


class _Session:
    def __init__(
        self,
        backend: Backend,
        job: Job[ClusterRecord],
        progress: Progress,
        kube: KubeClient,
        reconnects: Backoff,
    ) -> None:
        self._job, self._cluster, self._progress = job, job.record, progress
        self._kube, self._reconnects = kube, reconnects
        self._domains = IngressDomains(backend.store, job)
        self._sinks = [_sink(backend, job, kind) for kind in MIRRORED_KINDS]
        self._queued_since: dict[str, float] = {}
        self._listing, self._all_listed = 0, asyncio.Event()

    async def run(self) -> None:
        async with self._job.crowd.starts.turn():
            await self._probe()
            self._cluster.last_online_at = now()
            await self._job.publish()
        await race(self._heartbeat(), *map(self._mirror, [*self._sinks, self._domains]))

    async def _heartbeat(self) -> None:
        started = time.monotonic()
        for beat in count(1):
            # On whole seconds, so that the process wakes once for many clusters.
            await asyncio.sleep(max(0, round(started + HEARTBEAT_SECONDS) - time.monotonic()))
            started, is_thorough = time.monotonic(), beat % THOROUGH_EVERY == 0
            if is_thorough or not self._cluster.cluster_uid:
                await self._probe()
            else:
                await verify_identity(self._kube, self._cluster)
            for check, since in self._queued_since.items():
                looks_current = self._cluster.status.checks[check].status
                if looks_current and started - since > ONLINE_FOR.total_seconds():
                    self._progress.running(check, _QUEUED)
            await self._job.publish_time("last_online_at", now())
            if is_thorough or self._domains.lacks_hosts:
                await self._domains.claim_freed_hosts()
            self._reconnects.reset()

    async def _probe(self) -> None:
        cluster, progress = self._cluster, self._progress
        version = await self._version()
        progress.passed(CONNECTION)
        await verify_identity(self._kube, cluster)
        try:
            cluster.cluster_uid = cluster.cluster_uid or await self._kube.cluster_uid()
            progress.passed(_IDENTITY)
        except KubeError as error:
            if error.failure is not Failure.PERMISSION:
                raise
            # Never pinned, so there is no other cluster to mistake this one for.
            progress.failed(_IDENTITY, str(error), error.failure)
        cluster.kubernetes_version = version

    async def _version(self) -> str | None:
        try:
            version = (await self._kube.get("/version")).get("gitVersion")
        except KubeError as error:
            if error.failure is not Failure.PERMISSION:
                raise
            return None
        return version[:100] if isinstance(version, str) else None

    async def _mirror(self, sink: Sink) -> None:
        backoff = Backoff(longest=30)
        while True:
            started = time.monotonic()
            try:
                await self._follow(sink, await self._list(sink))
            except KubeError as error:
                if error.failure in _FAILURES_OF_ONE_KIND:
                    self._progress.failed(sink.check, str(error), error.failure)
                    await self._job.publish()
                elif error.failure is not Failure.EXPIRED:
                    raise
            except (ApiError, LeaseLost, Superseded):
                raise
            except Exception:
                # A fault of ours must not leave the kind looking current, or stop the others.
                log.exception("mirroring failed", cluster=self._cluster.id, kind=sink.check)
                self._progress.failed(sink.check, _OUR_FAULT, "INTERNAL")
                await self._job.publish()
            if time.monotonic() - started > _HEALTHY_WATCH_SECONDS:
                backoff.reset()
            await asyncio.sleep(backoff.next())

    async def _list(self, sink: Sink) -> str:
        self._listing += 1
        self._all_listed.clear()
        try:
            version = await self._list_in_turn(sink)
        finally:
            self._listing -= 1
            if not self._listing:
                self._all_listed.set()
        self._progress.passed(sink.check)
        # Kinds that are listed side by side are reported in one write.
        await wait_for_event(self._all_listed, _OTHER_LISTS_SECONDS)
        await self._job.publish()
        return version

    async def _list_in_turn(self, sink: Sink) -> str:
        pacer, version = self._job.crowd.bulk, ""
        self._queued_since[sink.check] = time.monotonic()
        async with pacer.turn():
            del self._queued_since[sink.check]
            await verify_identity(self._kube, self._cluster)
            with pacer.working():
                await sink.begin_list()
            async for page in self._kube.list_pages(sink.path):
                with pacer.working():
                    await sink.take_page(page.items)
                version = page.resource_version
            with pacer.working():
                await sink.end_list()
        return version

    async def _follow(self, sink: Sink, version: str) -> None:
        while True:
            started = time.monotonic()
            try:
                async with aclosing(self._kube.watch(sink.path, version)) as batches:
                    async for events in batches:
                        await sink.take_changes(
                            {
                                object_key(each.object): None
                                if each.type == "DELETED"
                                else each.object
                                for each in events
                                if each.type != "BOOKMARK"
                            }
                        )
                        version = events[-1].object["metadata"]["resourceVersion"]
                        del events
            except KubeError as error:
                # Load balancers cut long connections. That alone does not make a cluster stale.
                lasted = time.monotonic() - started > _HEALTHY_WATCH_SECONDS
                if error.failure is not Failure.CONNECTION or not lasted:
                    raise
            await asyncio.sleep(max(0, started + 1 - time.monotonic()))
            await verify_identity(self._kube, self._cluster)
