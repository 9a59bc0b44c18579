"""Keeps one cluster connected and mirrored, with one set of credentials.

A failure of the connection ends the session and leaves the mirrored records as they are. The next
session lists everything again, which is how deletes missed in between are caught up.
"""

import asyncio
import time
from collections.abc import Callable
from itertools import count
from typing import Any

from adapters.kubernetes import Failure, KubeClient, KubeError, tolerating
from adapters.system.tasks import Backoff, race
from entities.clusters.cluster import ClusterRecord, is_online
from entities.clusters.kubeconfig import ClusterAccess
from entities.clusters.service_account import service_account_of
from entities.mirror.descriptor import MirroredKind, Source
from entities.mirror.ingresses import INGRESSES
from entities.mirror.installed_releases import INSTALLED_RELEASES
from entities.mirror.kinds import NAMESPACES, SERVICES
from entities.mirror.mirrored import SOURCES
from entities.mirror.warnings import WARNINGS
from entities.timing import TIMING
from services.clusters.credentials import ClusterConnector, DifferentCluster, verify_identity
from services.reconcilers.bindings.keeper import BindingsKeeper, NoticedNamespaces
from services.reconcilers.domains.ingresses import IngressDomains
from services.reconcilers.mirror.both_sinks import BothSinks
from services.reconcilers.mirror.bounded_warnings import BoundedWarnings
from services.reconcilers.mirror.findings import CONNECTION, IDENTITY, Findings
from services.reconcilers.mirror.installed_releases import LatestRevisions
from services.reconcilers.mirror.list_and_watch import ListAndWatch, Sink
from services.reconcilers.mirror.objects import MirroredObjects
from services.reconcilers.mirror.withheld import WithheldKinds
from services.reconcilers.mirror_rules.keeper import RulesKeeper
from services.reconcilers.mirror_rules.resource import Session
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import failed, passed, waiting
from services.reconcilers.vpns.service_addresses import ServiceAddresses

THOROUGH_EVERY = 4
"""Every Nth heartbeat also checks the things that seldom change."""
# A healthy watch gets a bookmark every minute, or is ended by the server before this.
_SILENT_WATCH_SECONDS = 75


class Mirror:
    """It writes under the job's lease but never to the cluster's record, so it can outlast the
    version that it was started for."""

    def __init__(
        self,
        connector: ClusterConnector,
        job: Job[ClusterRecord],
        access: ClusterAccess,
        tunnel: str | None,
    ) -> None:
        self._connector, self._job, self._access, self._tunnel = connector, job, access, tunnel
        self.findings = Findings(job.record)
        self.bindings = BindingsKeeper(connector, self.findings, job.throttle.bulk, access)
        self.rules = RulesKeeper(connector.feed, job.record)
        self.is_booting: Callable[[], bool] = lambda: False
        """While a cluster boots, it is expected not to answer."""
        self._reconnects = Backoff(longest=TIMING.mirror_heartbeat)
        self._kube: KubeClient | None = None

    def renew_certificate(self, access: ClusterAccess) -> None:
        """Applies only if the certificate is all that differs. Open watches continue."""
        renewed = {"client_certificate": access.client_certificate, "client_key": access.client_key}
        if access != self._access and access == self._access.model_copy(update=renewed):
            self._access = access
            if self._kube:
                self._kube.use_certificate(access)

    def suits(self, cluster: ClusterRecord, access: ClusterAccess, tunnel: str | None) -> bool:
        mine = self.findings.cluster
        return (
            (access, tunnel) == (self._access, self._tunnel)
            and cluster.cluster_uid == mine.cluster_uid
            # Services get their addresses as they are listed.
            and cluster.cluster_svc_cidr == mine.cluster_svc_cidr
        )

    async def run(self) -> None:
        findings, egress = self.findings, self._connector.egress
        while True:
            retry_after = 0.0
            try:
                client = KubeClient(self._access, egress, idle_timeout=_SILENT_WATCH_SECONDS)
                async with client as self._kube:
                    await self._session(client)
            except KubeError as error:
                retry_after = error.retry_after
                if self.is_booting() and error.failure is not Failure.EGRESS:
                    findings.reset()
                    findings.note(CONNECTION, waiting("The API server has not started yet."))
                else:
                    failing = IDENTITY if error.failure is Failure.PERMISSION else CONNECTION
                    findings.reset(keeping=(CONNECTION,))
                    findings.note(failing, failed(str(error), error.failure))
            except DifferentCluster as error:
                findings.reset(keeping=(CONNECTION,))
                findings.note(IDENTITY, failed(str(error), "DIFFERENT_CLUSTER"))
            pause = TIMING.mirror_booting_retry if self.is_booting() else self._reconnects.next()
            await asyncio.sleep(max(retry_after, pause))

    async def _session(self, kube: KubeClient) -> None:
        throttle, domains = self._job.throttle, IngressDomains(self._connector.store, self._job)
        async with throttle.starts.slot():
            await self._probe(kube)
            self.findings.answered()
        withheld = WithheldKinds(kube)
        await race(
            self._heartbeat(kube, domains, withheld),
            self.bindings.run(kube),
            self._mirror(kube, domains, withheld),
        )

    async def _mirror(
        self, kube: KubeClient, domains: IngressDomains, withheld: WithheldKinds
    ) -> None:
        await self.bindings.until_first_review()
        limiter, work = self._job.throttle.bulk, []
        for kind, source in SOURCES:
            sink = self._sink(kube, kind, source)
            if kind is INGRESSES:
                sink = BothSinks(domains, sink)
            elif kind is WARNINGS:
                sink = BoundedWarnings(sink, self.findings, limiter)
                work.append(sink.keep_writing())
            if_optional = None if kind.is_required else withheld
            work.append(ListAndWatch(kube, sink, self.findings, limiter, if_optional).run())
        store, masking = self._connector.store, self._connector.masking
        user = service_account_of(self._access)
        session = Session(store, self._job, kube, self.findings, masking, user)
        await race(*work, self.rules.run(session))

    def _sink(self, kube: KubeClient, kind: MirroredKind[Any], source: Source) -> Sink:
        store, job = self._connector.store, self._job
        objects = MirroredObjects(store, job, kind, self._connector.masking, source)
        if kind is INSTALLED_RELEASES:
            return LatestRevisions(store, job.record, kube, objects)
        if kind is NAMESPACES:
            return NoticedNamespaces(objects, self.bindings)
        return ServiceAddresses(store, job, objects) if kind is SERVICES else objects

    async def _heartbeat(
        self, kube: KubeClient, domains: IngressDomains, withheld: WithheldKinds
    ) -> None:
        started = time.monotonic()
        for beat in count(1):
            # On whole seconds, so that the process wakes once for many clusters.
            await asyncio.sleep(max(0, round(started + TIMING.mirror_heartbeat) - time.monotonic()))
            started, is_thorough = time.monotonic(), beat % THOROUGH_EVERY == 0
            await self._beat(kube, is_thorough=is_thorough)
            self.findings.note(CONNECTION, passed())
            self.findings.answered()
            if is_thorough or domains.lacks_hosts:
                await domains.claim_freed_hosts()
            await withheld.look_again()
            self._reconnects.reset()

    async def _beat(self, kube: KubeClient, *, is_thorough: bool) -> None:
        """Throttling never ends the session, as listing again would add to the API server's load.
        Nor does a single error of its own."""
        cluster, backoff = self.findings.cluster, Backoff(longest=TIMING.mirror_heartbeat, first=1)
        has_failed = False
        while True:
            try:
                if is_thorough or not cluster.cluster_uid:
                    return await self._probe(kube)
                return await verify_identity(kube, cluster)
            except KubeError as error:
                if not (
                    error.is_throttling or (error.failure is Failure.SERVER and not has_failed)
                ):
                    raise
                has_failed |= not error.is_throttling
                if not is_online(cluster.last_online_at):
                    self.findings.note(CONNECTION, failed(str(error), error.failure))
                await asyncio.sleep(max(error.retry_after, backoff.next()))

    async def _probe(self, kube: KubeClient) -> None:
        findings, uid = self.findings, self.findings.cluster.cluster_uid
        version = await _version(kube)
        findings.note(CONNECTION, passed())
        await verify_identity(kube, findings.cluster)
        try:
            uid = uid or await kube.cluster_uid()
            findings.note(IDENTITY, passed())
        except KubeError as error:
            if error.failure is not Failure.PERMISSION:
                raise
            # Never pinned, so there is no other cluster to mistake this one for.
            findings.note(IDENTITY, failed(str(error), error.failure))
        findings.identified(uid, version)
        findings.certified(kube.certificate_end())


async def _version(kube: KubeClient) -> str | None:
    with tolerating(Failure.PERMISSION):
        version = (await kube.get("/version")).get("gitVersion")
        return version[:100] if isinstance(version, str) else None
    return None
