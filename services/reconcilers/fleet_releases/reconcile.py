"""One run of a fleet release: look at the started clusters, decide, store that, and then act.

`entities.rollouts` decides. Helm is run by the releases' own reconcilers, so a dead cluster delays
no other.
"""

import asyncio
import time
from collections.abc import Iterable

from adapters.system.tasks import stop
from entities.base import Document, seconds_since
from entities.charts.chart import ChartError
from entities.clusters.cluster import CLUSTERS
from entities.fleet_releases.fleet_release import ATTEMPT, FLEET_RELEASES, FleetRelease
from entities.fleet_releases.kinds import TRANSIENT
from entities.fleet_releases.owned import WantedReleases
from entities.records.conditions import In, NotIn
from entities.records.kind import CLUSTER_NAME, NAME
from entities.releases.release import RELEASES, HelmRelease
from entities.rollouts.advancing import advance
from entities.rollouts.enrolling import enrol
from entities.rollouts.observing import Health, Sighting, observe, seconds_until_due
from entities.rollouts.progress import AT_WORK, RestorePoint, RolloutCluster, RolloutPhase, State
from entities.timing import TIMING
from services.backend import Backend
from services.fleet_releases.secrets import secrets_of
from services.fleet_releases.targets import candidates
from services.reconcilers.fleet_releases import checks, health
from services.reconcilers.fleet_releases.attempts import Attempts
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, Steps, failed, passed

_AT_ONCE = 8
_LONGEST_WATCH = 2
"""In seconds. A change of the record waits for the run to end."""
_SETTLED = ("UPDATED_AT_AGENT", "ERRORED_AT_AGENT")


def fleet_release_reconciler(backend: Backend) -> Reconciler[FleetRelease]:
    async def reconcile(job: Job[FleetRelease]) -> float | None:
        return await _Run(backend, job).run()

    return Reconciler(
        FLEET_RELEASES, reconcile, interruptible=False, follows={CLUSTERS: "clusterName"}
    )


class _Run:
    def __init__(self, backend: Backend, job: Job[FleetRelease]) -> None:
        self._backend, self._job, self._fleet = backend, job, job.record
        self._progress, self._policy = job.record.status.rollout, job.record.spec.policy
        self._secrets = secrets_of(backend.keys, job.record)
        self._wanted = WantedReleases(job.record, self._secrets)
        self._attempts = Attempts(backend, job, self._wanted)
        self._releases = backend.store.records(RELEASES, job.record.account_name)
        self._steps = Steps(job.record, checks.checks_of(job.record), job.memory)
        self._given_up: set[str] = set()

    async def run(self) -> float | None:
        fleet, progress = self._fleet, self._progress
        found = await candidates(self._backend.store, fleet, self._wanted.values)
        enrol(progress, self._policy, found)
        if fleet.marked_for_deletion:
            if not found:
                await self._job.forget()
                return None
            for each in progress.those(State.REMOVAL_HELD):
                each.become(State.REMOVING)
        elif not (progress.undone_because or await self._steps.run(checks.CHART, self._resolve)):
            await self._job.publish()
            return TIMING.step_first_retry if progress.phase is not RolloutPhase.FAILED else None
        await self._look_at_all(progress.those(*AT_WORK, State.REMOVING))
        advance(progress, self._policy)
        checks.report(self._steps, fleet, self._given_up)
        await self._job.publish()
        return await self._pause()

    async def _resolve(self) -> Outcome:
        fleet, status, progress = self._fleet, self._fleet.status, self._progress
        if status.chart_digest is None:
            try:
                chart = await self._backend.charts.fetch(fleet.as_release(), self._secrets)
            except ChartError as error:
                progress.message = f"The chart cannot be fetched: {error}."
                progress.phase = RolloutPhase.FAILED if error.permanent else RolloutPhase.WAITING
                reason = "CHART" if error.permanent else TRANSIENT
                return failed(progress.message, reason, permanent=error.permanent)
            status.resolved_version, status.chart_digest = chart.version, chart.digest
        return passed(f"{fleet.spec.chart_name} {status.resolved_version}")

    async def _look_at_all(self, clusters: list[RolloutCluster]) -> None:
        due = [each for each in clusters if seconds_until_due(each, self._policy) <= 0]
        found = await self._releases.all(self._in(due)) if due else []
        by_cluster, limit = {each.cluster_id: each for each in found}, asyncio.Semaphore(_AT_ONCE)

        async def limited(cluster: RolloutCluster) -> None:
            async with limit:
                await self._look_at(cluster, by_cluster.get(cluster.cluster_id))

        tasks = [asyncio.ensure_future(limited(each)) for each in due]
        try:
            await asyncio.gather(*tasks)
        finally:
            await stop(*tasks)

    async def _look_at(self, cluster: RolloutCluster, release: HelmRelease | None) -> None:
        """Carries out its attempt, which an earlier run has stored, or sees how that is going."""
        seen: Sighting | None
        if cluster.state is State.REMOVING:
            await self._remove(cluster, release)
            return
        if release and self._attempts.is_carried_out(cluster, release):
            if self._returns_to_adopted(cluster, release):
                return
            connector = self._backend.connector
            seen = health.of_release(release) or await health.of_workloads(connector, release)
        elif cluster.state is State.ROLLING_BACK:
            seen = await self._attempts.roll_back(cluster, release)
        elif self._progress.undone_because:
            cluster.reset()
            return
        else:
            seen = await self._attempts.deploy(cluster)
        observe(self._progress, self._policy, cluster, seen)

    async def _remove(self, cluster: RolloutCluster, release: HelmRelease | None) -> None:
        cluster.message = ""
        if release and not release.marked_for_deletion:
            await self._attempts.uninstall(cluster)
        elif release and (seen := health.of_release(release)):
            if seen.health is not Health.BUSY:
                cluster.message = seen.message
            if seen.health is Health.BROKEN:
                self._given_up.add(cluster.cluster_id)

    def _returns_to_adopted(self, cluster: RolloutCluster, release: HelmRelease) -> bool:
        """What was installed by hand is known only once its release has taken it over. By then the
        other clusters may be on their way back."""
        status = release.status
        if cluster.last_good or not (status.ledger.adopted_revision and status.revision):
            return False
        point = RestorePoint(revision=0, in_cluster=status.ledger.adopted_revision)
        cluster.last_good = cluster.return_to = point
        if self._progress.undone_because:
            cluster.begin(State.ROLLING_BACK)
        return cluster.state is State.ROLLING_BACK

    async def _pause(self) -> float:
        at_work = self._progress.those(*AT_WORK)
        looks = [seconds_until_due(each, self._policy) for each in at_work if each.checked_at]
        busy = [each for each in at_work if not each.checked_at]
        if busy and all(seconds_since(it.since) > self._policy.patience_seconds for it in busy):
            # Such as for a dependency, which can take days.
            looks.append(TIMING.pending_poll)
        elif busy:
            await self._until_one_settles(busy, min([_LONGEST_WATCH, *looks]))
            # Never 0, so that an attempt which cannot be carried out yet costs little.
            return TIMING.rollout_poll / 10
        pace = max(TIMING.busy_poll, len(self._progress.clusters) / 200)
        if self._progress.those(State.REMOVING, State.OFFLINE):
            is_removing = len(self._progress.those(State.REMOVING)) > len(self._given_up)
            looks.append(pace if is_removing else 3 * pace)
        return max(TIMING.rollout_poll, min([TIMING.resync, *looks]))

    async def _until_one_settles(self, busy: list[RolloutCluster], seconds: float) -> None:
        """A run reads every cluster, and this only those whose release is being deployed."""
        end, attempts = time.monotonic() + seconds, [each.attempt for each in busy]
        at_work = self._in(busy) | {
            ATTEMPT: In(attempts),
            "syncStatus.state": NotIn(_SETTLED),
        }
        while len(await self._releases.documents(at_work, ["_id"])) == len(busy):
            await asyncio.sleep(TIMING.rollout_poll)
            if time.monotonic() >= end:
                return

    def _in(self, clusters: Iterable[RolloutCluster]) -> Document:
        names = In([each.cluster_name for each in clusters])
        return {CLUSTER_NAME: names, NAME: self._fleet.metadata.name}
