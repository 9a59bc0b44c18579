"""Runs a hosted control plane as pods, in a namespace of its own in another cluster."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Self

from adapters.kubernetes import KubeClient, KubeError
from entities.access.reach import host_error
from entities.built_clusters.cluster import ClusterPhase
from entities.built_clusters.distribution import Distribution
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.errors import ApiError, Unavailable
from entities.hosted_clusters.cluster import Component, HostedCluster
from entities.hosted_clusters.objects import k3s, upstream
from entities.hosted_clusters.objects.workloads import Workload
from entities.hosted_clusters.pki import HostedPki
from entities.records.kind import NAME
from entities.records.status import CheckMeta
from entities.timing import TIMING
from entities.versions.table import VersionTable
from services.clusters.credentials import ClusterConnector
from services.reconcilers.hosted_clusters.pods import access, namespace, rollout, workers
from services.reconcilers.hosted_clusters.runner import Exposure
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed

_Change = Callable[[KubeClient, Workload], Awaitable[Outcome]]


class PodRunner:
    def __init__(
        self, connector: ClusterConnector, versions: VersionTable, job: Job[HostedCluster]
    ) -> None:
        self._connector, self._versions, self._job = connector, versions, job
        self._is_k3s = job.record.spec.distribution is Distribution.K3S
        self._open = AsyncExitStack()
        self._kube: KubeClient | None = None
        self._unreachable: ApiError | None = None
        self._exposure: Exposure | None = None
        self._outcomes: dict[Component, Outcome] = {}
        self._reviewed_at = time.monotonic()
        self._known_host: str | None = None
        self._prepared_for: tuple[Exposure, str] | None = None

    @property
    def busy_seconds(self) -> float:
        return TIMING.hosted_pod_poll

    @property
    def further_steps(self) -> Sequence[CheckMeta]:
        # k3s brings its own add-ons.
        return () if self._is_k3s else (workers.STEP,)

    async def __aenter__(self) -> Self:
        self._kube = self._unreachable = self._exposure = None
        self._outcomes.clear()
        if time.monotonic() - self._reviewed_at > TIMING.hosted_review:
            self._reviewed_at, self._known_host, self._prepared_for = time.monotonic(), None, None
        return self

    async def __aexit__(self, *details: object) -> None:
        await self._open.aclose()

    async def expose(self) -> Exposure | Outcome:
        try:
            kube = await self.host()
            if not (claimed := await namespace.claim(kube, self._job)).has_passed:
                return claimed
            egress, cluster = self._connector.egress, self._job.record
            exposed = await access.expose(kube, egress, cluster, self._known_host)
        except KubeError as error:
            return self._refusal(error)
        if isinstance(exposed, Exposure):
            self._exposure, self._known_host = exposed, exposed.host
        return exposed

    async def apply(self, step: str, pki: HostedPki) -> Outcome:
        if step != workers.STEP.name:
            return await self._roll_out(Component(step), pki, rollout.apply)
        assert self._exposure
        wanted = self._exposure, self._job.record.spec_for(step).version
        if self._prepared_for != wanted:
            await workers.prepare(
                self._connector, self._versions, self._job.record, pki, self._exposure
            )
            self._prepared_for = wanted
        return passed()

    async def repair(self, step: str, pki: HostedPki) -> Outcome:
        """Pods wait for each other by themselves, so the order matters only for the first start."""
        has_run = self._job.record.status.phase is ClusterPhase.PROVISIONED
        if step != workers.STEP.name:
            how = rollout.apply if has_run else rollout.apply_if_present
            return await self._roll_out(Component(step), pki, how)
        if has_run and self._outcomes[Component.API_SERVER].has_passed:
            return await self.apply(step, pki)
        return workers.last_outcome(self._job.record)

    async def renew(self, step: str, pki: HostedPki) -> Outcome:
        if step == workers.STEP.name:
            return workers.last_outcome(self._job.record)
        return await self._roll_out(Component(step), pki, partial(rollout.renew, self._job.record))

    async def fetch(self) -> Outcome:
        """The host's nodes pull the images."""
        return passed()

    async def remove(self) -> Outcome:
        if not (namespace.was_claimed(self._job.record) and await self._host_record()):
            return passed()
        try:
            return await namespace.remove(await self.host(), self._job.record)
        except KubeError as error:
            return self._refusal(error)

    async def _roll_out(self, component: Component, pki: HostedPki, how: _Change) -> Outcome:
        if self._is_k3s and component is not Component.ETCD:
            # Its one pod is all four components.
            return self._outcomes[Component.ETCD]
        try:
            outcome = await how(await self.host(), await self._workload(component, pki))
        except KubeError as error:
            outcome = self._refusal(error)
        self._outcomes[component] = outcome
        return outcome

    async def _workload(self, component: Component, pki: HostedPki) -> Workload:
        cluster = self._job.record
        if not self._is_k3s:
            return upstream.workload(cluster, component, pki)
        host, _, port = (cluster.endpoint or "").removeprefix("https://").partition(":")
        address, *_ = await access.addresses_of(host, self._connector.egress)
        return k3s.workload(cluster, pki.authorities, host, address, int(port))

    async def host(self) -> KubeClient:
        """A host that does not answer is dialled once in a pass, not once for each step."""
        if self._unreachable:
            raise self._unreachable
        if self._kube is None:
            try:
                if (host := await self._host_record()) is None:
                    raise Unavailable("It is no longer on record. Delete this cluster.")
                self._kube = await self._open.enter_async_context(self._connector.connect(host))
            except ApiError as error:
                self._unreachable = Unavailable(self._about_host(error))
                raise self._unreachable from None
        return self._kube

    async def _host_record(self) -> ClusterRecord | None:
        cluster = self._job.record
        clusters = self._connector.store.records(CLUSTERS, cluster.account_name)
        return await clusters.get({NAME: cluster.spec.hosted.host_cluster})

    def _refusal(self, error: KubeError) -> Outcome:
        return failed(self._about_host(error), error.failure)

    def _about_host(self, error: Exception) -> str:
        return host_error(str(self._job.record.spec.hosted.host_cluster), error)
