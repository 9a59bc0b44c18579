"""One attempt at a release: connect, do what its state calls for, and report how that went."""

import random

from adapters.helm import HelmError
from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.charts.chart import ChartError
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.releases.release import RELEASES, HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.releases.status import Step
from services.backend import Backend
from services.clusters.credentials import (
    NOT_CONNECTED,
    DifferentCluster,
    stored_access,
    verify_identity,
)
from services.reconcilers.releases.checks import Checks, StepFailed
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.releases.drift import check_drift
from services.reconcilers.releases.hooks import stop_hooks
from services.reconcilers.releases.rollout import roll_out
from services.reconcilers.releases.uninstall import uninstall
from services.reconcilers.runtime.job import Job, Superseded
from services.releases.secrets import secrets_of

_LONGEST_PAUSE_SECONDS = 120
_BUILDING_SECONDS = 3
_Error = StepFailed | KubeError | HelmError | ChartError | DifferentCluster
_OUTAGES = (
    Failure.DNS,
    Failure.TLS,
    Failure.CONNECTION,
    Failure.TIMEOUT,
    Failure.EGRESS,
    Failure.AUTHENTICATION,
    Failure.PROTOCOL,
)
_FORCE = "call infra_deleteHelmRelease with force: true to drop the record without uninstalling"


async def attempt(backend: Backend, job: Job[HelmRelease]) -> float | None:
    """Returns the pause before the next one."""
    release, ledger = job.record, job.record.status.ledger
    if release.marked_for_deletion and not ledger.started:
        return await _forget(job)
    if all(check.generation != release.record_version for check in release.status.checks.values()):
        ledger.failures = 0
    secrets = secrets_of(backend, release)
    checks = Checks(backend, job, secrets)
    if ledger.started != release.rollout.number:
        checks.reset()
        await checks.publish()
    clusters = backend.store.records(CLUSTERS, release.account_name)
    cluster = await clusters.get({"_id": release.cluster_id})
    if cluster is None or cluster.marked_for_deletion:
        return await _forget(job)
    if (access := stored_access(backend, cluster)) is None:
        return await _wait_for_access(backend, checks, cluster)
    try:
        await _work(backend, release, secrets, checks, cluster, access)
    except (StepFailed, KubeError, HelmError, ChartError, DifferentCluster) as error:
        return await _report_failure(backend, job, checks, error)
    if release.marked_for_deletion:
        return await _forget(job)
    ledger.failures = 0
    await checks.publish()
    return _spread(release.spec.drift_interval_seconds)


async def _wait_for_access(backend: Backend, checks: Checks, cluster: ClusterRecord) -> float:
    """A built cluster gets its credentials without a new version, so nothing would wake this."""
    built = backend.store.records(BUILT_CLUSTERS, cluster.account_name)
    is_built = bool(await built.documents({"_id": cluster.id}, ["_id"]))
    checks.waiting(Step.CONNECTION, "The cluster is not up yet." if is_built else NOT_CONNECTED)
    await checks.publish()
    return _BUILDING_SECONDS if is_built else _LONGEST_PAUSE_SECONDS


async def _work(
    backend: Backend,
    release: HelmRelease,
    secrets: ReleaseSecrets,
    checks: Checks,
    cluster: ClusterRecord,
    access: ClusterAccess,
) -> None:
    async with (
        KubeClient(access, backend.egress) as kube,
        backend.helm.release(access, release.namespace, release.spec.release_name) as helm,
    ):
        await verify_identity(kube, cluster)
        context = ReleaseContext(backend, release, secrets, checks, kube, helm)
        latest = await context.observe()
        if release.status.ledger.started != release.rollout.number:
            await stop_hooks(context)
            release.status.ledger.started = release.rollout.number
        checks.passed(Step.CONNECTION)
        if release.marked_for_deletion:
            await uninstall(context, latest)
            return
        if not release.is_rolled_out:
            latest = await roll_out(context, latest)
        await check_drift(context, latest)


async def _forget(job: Job[HelmRelease]) -> float:
    await job.forget()
    return 0


async def _report_failure(
    backend: Backend, job: Job[HelmRelease], checks: Checks, error: _Error
) -> float | None:
    """Also on a version that a rename made meanwhile, or what failed would be deployed again."""
    step = checks.current
    while True:
        release = job.record
        pause = _record_failure(release, checks, error)
        try:
            await checks.publish()
        except Superseded:
            newer = await job.as_kind(backend.store, RELEASES)
            if pause is not None or newer is None or newer.record.rollout != release.rollout:
                raise
            newer.record.status, newer.record.history = release.status, release.history
            job, checks = newer, Checks(backend, newer, secrets_of(backend, newer.record))
            checks.current = step
        else:
            return pause


def _record_failure(release: HelmRelease, checks: Checks, error: _Error) -> float | None:
    step, failure = _explained(release, checks.current, error)
    if step != checks.current and not release.is_rolled_out:
        checks.waiting(checks.current, "Waiting for the cluster to answer again.")
    if release.marked_for_deletion:
        advice = "Delete it again to retry" if failure.permanent else "The server keeps trying"
        failure.args = (f"{failure} {advice}; or {_FORCE}.",)
    checks.failed(step, failure)
    ledger = release.status.ledger
    if not failure.permanent:
        ledger.failures += 1
        return _spread(min(2 ** min(ledger.failures - 1, 10), _LONGEST_PAUSE_SECONDS))
    if release.is_rolled_out and step in (Step.CONNECTION, Step.DRIFT):
        return _spread(release.spec.drift_interval_seconds)
    ledger.abandoned = release.rollout.number
    release.end_repairs()
    return None


def _explained(release: HelmRelease, step: str, error: _Error) -> tuple[str, StepFailed]:
    if isinstance(error, StepFailed):
        return step, error
    if isinstance(error, DifferentCluster):
        return Step.CONNECTION, StepFailed(str(error), "DIFFERENT_CLUSTER", permanent=False)
    if isinstance(error, ChartError):
        message = f"The chart cannot be fetched: {error}."
        return step, StepFailed(message, "CHART", permanent=error.permanent)
    if error.failure and (error.failure in _OUTAGES or step == Step.CONNECTION):
        message = f"Cluster {release.cluster_name!r} cannot be reached: {error}."
        return Step.CONNECTION, StepFailed(message, error.failure, permanent=False)
    refused = error.failure in (Failure.INVALID, Failure.PERMISSION)
    return step, StepFailed(
        "The cluster did not accept a request." if error.failure else "Helm failed.",
        error.failure or "HELM",
        str(error),
        permanent=error.permanent if isinstance(error, HelmError) else refused,
    )


def _spread(seconds: float) -> float:
    return seconds * random.uniform(0.75, 1)
