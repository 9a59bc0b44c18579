"""Runs a hosted control plane's steps in order, on every pass."""

import asyncio

from adapters.kubernetes import KubeError
from entities.base import now
from entities.errors import ApiError
from entities.hosted_clusters.cluster import PKI_CHECK, Component, HostedCluster
from entities.hosted_clusters.pki import HostedPki, Leaf
from entities.hosted_clusters.spec import HostedPort, HostedStatus
from entities.records.status import CheckMeta, CheckState
from entities.timing import TIMING
from services.built_clusters.pki import hosted_pki_of, renew_leaves
from services.clusters.credentials import ClusterConnector
from services.reconcilers.built_clusters.access import renew_access
from services.reconcilers.built_clusters.phase import PAUSED, conclude
from services.reconcilers.hosted_clusters.runner import Exposure, Runner
from services.reconcilers.hosted_clusters.upgrade import HostedUpgrade
from services.reconcilers.mirror.findings import MIRROR_STEPS
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, Steps, failed, passed, waiting

_STEPS = (
    CheckMeta(name=PKI_CHECK, title="Reserve an address and issue certificates"),
    CheckMeta(name=Component.ETCD, title="Run etcd"),
    CheckMeta(name=Component.API_SERVER, title="Run the API server"),
    CheckMeta(name=Component.CONTROLLER_MANAGER, title="Run the controller manager"),
    CheckMeta(name=Component.SCHEDULER, title="Run the scheduler"),
)


def failure(error: ApiError | KubeError) -> Outcome:
    reason = error.failure if isinstance(error, KubeError) else error.code
    return failed(str(error), reason)


class BringUp:
    def __init__(
        self, connector: ClusterConnector, job: Job[HostedCluster], runner: Runner
    ) -> None:
        self._connector, self._job, self._cluster, self._runner = connector, job, job.record, runner
        self._own = (*_STEPS, *runner.further_steps)
        self._names = [step.name for step in self._own]
        self._upgrade = HostedUpgrade(connector.store, job, runner)
        self.steps = self._list_steps()
        self.is_founded = asyncio.Event()

    def _list_steps(self) -> Steps:
        return Steps(self._cluster, (*self._own, *self._upgrade.checks, *MIRROR_STEPS))

    def is_booting(self) -> bool:
        state = self._cluster.status.checks[Component.API_SERVER].state
        has_failed = any(self._cluster.status.checks[name].error for name in self._names)
        return state is not CheckState.PASSED and not has_failed

    async def run(self) -> None:
        while True:
            outcomes = await self._pass()
            of_upgrade = await self._upgrade.advance(outcomes)
            outcomes |= of_upgrade
            conclude(self._cluster, self.steps, outcomes)
            if of_upgrade and self._cluster.open_upgrade is None:
                self._list_steps()
            await self._job.publish()
            if self._cluster.founded_at:
                self.is_founded.set()
            await asyncio.sleep(self._pause_after(list(outcomes.values())))

    def _pause_after(self, outcomes: list[Outcome]) -> float:
        if any(each.has_failed and not each.is_permanent for each in outcomes):
            return TIMING.hosted_retry
        is_idle = self._cluster.paused or any(each.is_permanent for each in outcomes)
        if self._cluster.upgrade_paused:
            outcomes = outcomes[: len(self._names)]
        is_settled = is_idle or all(each.has_passed for each in outcomes)
        return TIMING.cluster_settled_poll if is_settled else self._runner.busy_seconds

    async def _pass(self) -> dict[str, Outcome]:
        outcomes = dict.fromkeys(self._names, waiting())
        step = PKI_CHECK
        try:
            async with self._runner:
                outcomes[PKI_CHECK], pki = await self._certificates()
                if pki is None:
                    return outcomes
                is_next = outcomes[PKI_CHECK].has_passed
                is_held = self._cluster.paused or not is_next
                for step in self._names[1:]:
                    outcomes[step] = await self._step(step, pki, is_next=is_next, is_held=is_held)
                    is_next = is_next and outcomes[step].has_passed
        except (ApiError, KubeError) as error:
            outcomes[step] = failure(error)
        return outcomes

    async def _step(self, step: str, pki: HostedPki, *, is_next: bool, is_held: bool) -> Outcome:
        cluster, runner = self._cluster, self._runner
        if not (is_next or cluster.founded_at):
            return waiting()
        act = runner.renew if is_held else runner.apply if is_next else runner.repair
        outcome = await act(step, pki)
        if step == Component.API_SERVER and outcome.has_passed:
            cluster.founded_at = cluster.founded_at or now()
        return outcome

    async def _certificates(self) -> tuple[Outcome, HostedPki | None]:
        """Existing certificates are renewed even while paused, or they would expire."""
        keys, cluster = self._connector.keys, self._cluster
        if cluster.paused:
            exposure: Exposure | Outcome = passed() if cluster.sealed_leaves else PAUSED
        else:
            exposure = await self._runner.expose()
        if isinstance(exposure, Exposure):
            names = [exposure.host, *exposure.api_names]
            outcome, pki = passed(), renew_leaves(keys, cluster, names, exposure.etcd_names)
            _describe(cluster, exposure)
        elif stored := hosted_pki_of(keys, cluster):
            api, etcd = (stored.leaves.issued[each].names for each in (Leaf.API_SERVER, Leaf.ETCD))
            outcome, pki = exposure, renew_leaves(keys, cluster, api, etcd)
        else:
            return exposure, None
        cluster.certificates_expire_at = pki.expires_at
        if cluster.status.hosted:
            cluster.status.hosted.certificates_expire_at = pki.expires_at
        renew_access(self._connector, cluster)
        # Stored before anything runs with them, so that a crash here changes no port or key.
        await self._job.publish()
        return outcome, pki


def _describe(cluster: HostedCluster, exposure: Exposure) -> None:
    cluster.endpoint = f"https://{exposure.host}:{exposure.port}"
    cluster.spec.public_dns_host = exposure.host
    cluster.status.hosted = HostedStatus(
        endpoint=cluster.endpoint,
        ports=[HostedPort(name=name, port=port) for name, port in exposure.ports.items()],
        namespace=exposure.namespace,
    )
