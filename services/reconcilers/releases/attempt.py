"""One reconcile of a release: connect, act on its state, and report the outcome."""

import random
from contextlib import nullcontext
from dataclasses import replace

from adapters.helm import HelmError, ReleaseState, Trust, Untrusted
from adapters.keys.ring import KeyRing
from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.mongo.store import Store
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.charts.chart import ChartError
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.releases.identity import ReleaseIdentity
from entities.releases.release import HelmRelease
from entities.releases.spec import Hook, ReleaseSecrets
from entities.releases.status import RECURRING_STEPS, Step
from services.clusters.credentials import (
    NOT_CONNECTED,
    ClusterConnector,
    DifferentCluster,
    verify_identity,
)
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.releases.drift import check_drift
from services.reconcilers.releases.hooks import remove_hooks, run_hook, stop_hooks
from services.reconcilers.releases.ordering import wait_for_turn
from services.reconcilers.releases.rollout import helm_failure, roll_out
from services.reconcilers.releases.sources import read_for_run
from services.reconcilers.releases.steps import ReleaseSteps
from services.reconcilers.runtime.job import Job, Superseded
from services.reconcilers.runtime.steps import Outcome, StopStep, failed, passed, waiting
from services.releases.charts import Charts, is_ours
from services.releases.rights import (
    MissingRight,
    Unbound,
    trust_of,
    trusting_nothing,
    within_rights,
)
from services.releases.secrets import secrets_of
from services.releases.sourced_values import SourceError

_LONGEST_PAUSE_SECONDS = 120
_Error = StopStep | KubeError | HelmError | ChartError | DifferentCluster
_OUTAGES = (
    Failure.DNS,
    Failure.TLS,
    Failure.CONNECTION,
    Failure.TIMEOUT,
    Failure.EGRESS,
    Failure.AUTHENTICATION,
    Failure.PROTOCOL,
)
NO_BINDING = "NO_BINDING"
_WAITS_FOR_A_BINDING = 5
"""About half a minute, after which the wait counts as a failure."""
_SCRIPTS_LACK_RIGHTS = (
    "The release lacks the rights to uninstall itself, and its scripts never run with the "
    "server's; skipHooks: true leaves them out."
)
_FORCE = "call infra_deleteHelmRelease with force: true to drop the record without uninstalling"


async def attempt(
    connector: ClusterConnector, charts: Charts, job: Job[HelmRelease]
) -> float | None:
    """Returns the pause before the next one, or None to wait for a change."""
    release, ledger = job.record, job.record.status.ledger
    if release.marked_for_deletion and not ledger.started:
        return await _forget(job)
    if all(check.generation != release.record_version for check in release.status.checks.values()):
        ledger.failures = 0
    secrets = secrets_of(charts.keys, release)
    steps = ReleaseSteps(charts.keys, job, secrets)
    clusters = charts.store.records(CLUSTERS, release.account_name)
    cluster = await clusters.get({"_id": release.cluster_id})
    if cluster is None or cluster.marked_for_deletion:
        return await _forget(job)
    access, pause = connector.access(cluster), None
    if ledger.started != release.rollout.number:
        steps.reset()
        pause = await wait_for_turn(charts.store, release, steps)
        if access or pause is not None:
            await steps.publish()
    if pause is not None:
        return pause
    if access is None:
        await _report_no_access(charts.store, steps, cluster)
        return None
    try:
        await _work(connector, charts, release, secrets, steps, cluster, access)
    except (StopStep, KubeError, HelmError, ChartError, DifferentCluster) as error:
        return await _report_failure(charts.store, charts.keys, job, steps, error)
    if release.marked_for_deletion:
        return await _forget(job)
    ledger.failures = 0
    await steps.publish()
    return _spread(release.spec.drift_interval_seconds)


async def _report_no_access(store: Store, steps: ReleaseSteps, cluster: ClusterRecord) -> None:
    """Credentials or an agent wake the cluster's releases, so thousands can wait at no cost."""
    built = store.records(BUILT_CLUSTERS, cluster.account_name)
    is_built = bool(await built.documents({"_id": cluster.id}, ["_id"]))
    steps.report(
        Step.CONNECTION, waiting("The cluster is not up yet." if is_built else NOT_CONNECTED)
    )
    await steps.publish()


async def _work(
    connector: ClusterConnector,
    charts: Charts,
    release: HelmRelease,
    secrets: ReleaseSecrets,
    steps: ReleaseSteps,
    cluster: ClusterRecord,
    access: ClusterAccess,
) -> None:
    namespace, name = release.namespace, release.spec.release_name

    async def work_as(identity: ReleaseIdentity | None, trust: Trust) -> None:
        limited = identity and KubeClient(identity.applied_to(access), connector.egress)
        async with (
            limited or nullcontext(server_kube) as kube,
            charts.helm.release(access, namespace, name, identity=identity, trust=trust) as helm,
            within_rights(helm, identity, release),
        ):
            await _act(ReleaseContext(charts, release, secrets, steps, kube, helm, server_kube))

    async with KubeClient(access, connector.egress) as server_kube:
        await verify_identity(server_kube, cluster)
        try:
            await work_as(release.runs_as, trust_of(charts.store, release))
        except (Unbound, MissingRight) as error:
            if not release.rollout.may_use_server_rights:
                raise
            if {Hook.PRE_UNINSTALL, Hook.POST_UNINSTALL}.intersection(steps.names):
                reason = NO_BINDING if isinstance(error, Unbound) else Failure.PERMISSION
                raise StopStep(failed(_SCRIPTS_LACK_RIGHTS, reason, permanent=True)) from None
            await work_as(None, trusting_nothing())


async def _act(context: ReleaseContext) -> None:
    release = context.release
    latest = await context.observe()
    if release.status.ledger.started != release.rollout.number:
        await stop_hooks(context)
        release.status.ledger.started = release.rollout.number
    context.steps.report(Step.CONNECTION, passed())
    if release.marked_for_deletion:
        await _uninstall(context, latest)
        return
    context = replace(context, sources=await read_for_run(context))
    if not release.is_rolled_out:
        latest = await roll_out(context, latest)
    await check_drift(context, latest)


async def _uninstall(context: ReleaseContext, latest: ReleaseState | None) -> None:
    """A release that another owner manages is not uninstalled."""
    release, steps = context.release, context.steps
    spec, ledger = release.spec, release.status.ledger
    if latest and is_ours(release, latest):
        may_skip = release.rollout.skip_hooks
        if Hook.PRE_UNINSTALL in steps.names:
            steps.current = Step.UNINSTALL
            await context.helm.check_uninstall(may_skip_hooks=may_skip)
        await run_hook(context, Hook.PRE_UNINSTALL)
        ledger.uninstalling = True
        await steps.begin(Step.UNINSTALL)
        try:
            await context.helm.uninstall(
                wait=spec.wait, timeout=spec.timeout_seconds, may_skip_hooks=may_skip
            )
        except HelmError as error:
            raise await helm_failure(context, "uninstall", error) from None
        await context.observe()
    if ledger.uninstalling:
        for step in steps.names[: steps.names.index(Step.UNINSTALL) + 1]:
            steps.carry_over(step)
        await run_hook(context, Hook.POST_UNINSTALL)
    steps.current = Step.UNINSTALL
    await remove_hooks(context)


async def _forget(job: Job[HelmRelease]) -> float:
    await job.forget()
    return 0


async def _report_failure(
    store: Store, keys: KeyRing, job: Job[HelmRelease], steps: ReleaseSteps, error: _Error
) -> float | None:
    """Also on a version that a rename made meanwhile, or what failed would be deployed again."""
    step, hidden, read = steps.current, steps.hidden, steps.sources_read
    while True:
        release = job.record
        pause = _record_failure(release, steps, error)
        try:
            await steps.publish()
        except Superseded:
            if pause is not None:
                raise
            await job.reload(store)
            if job.record.rollout != release.rollout:
                raise
            job.record.status, job.record.history = release.status, release.history
            steps = ReleaseSteps(keys, job, secrets_of(keys, job.record))
            steps.current, steps.hidden, steps.sources_read = step, hidden, read
        else:
            return pause


def _record_failure(release: HelmRelease, steps: ReleaseSteps, error: _Error) -> float | None:
    step, failure = _explained(release, steps.current, error)
    if step != steps.current and not release.is_rolled_out:
        steps.report(steps.current, waiting("Waiting for the cluster to answer again."))
    if release.marked_for_deletion:
        advice = "Delete it again to retry" if failure.is_permanent else "The server keeps trying"
        failure = replace(failure, message=f"{failure.message} {advice}; or {_FORCE}.")
    steps.report(step, failure)
    ledger = release.status.ledger
    if not failure.is_permanent:
        ledger.failures += 1
        return _spread(min(2 ** min(ledger.failures - 1, 10), _LONGEST_PAUSE_SECONDS))
    if release.is_rolled_out and step in RECURRING_STEPS:
        return _spread(release.spec.drift_interval_seconds)
    ledger.abandoned = release.rollout.number
    release.end_repairs()
    return None


def _explained(release: HelmRelease, step: str, error: _Error) -> tuple[str, Outcome]:
    if isinstance(error, StopStep):
        return step, error.outcome
    if isinstance(error, DifferentCluster):
        return Step.CONNECTION, failed(str(error), "DIFFERENT_CLUSTER")
    if isinstance(error, Unbound):
        is_new = not release.is_rolled_out and release.status.ledger.failures < _WAITS_FOR_A_BINDING
        return Step.CONNECTION, waiting(str(error)) if is_new else failed(str(error), NO_BINDING)
    if isinstance(error, MissingRight | Untrusted):
        reason = "UNTRUSTED" if isinstance(error, Untrusted) else Failure.PERMISSION
        return step, failed(str(error), reason, permanent=True)
    if isinstance(error, SourceError):
        return step, failed(str(error), error.reason, permanent=error.permanent)
    if isinstance(error, ChartError):
        message = f"The chart cannot be fetched: {error}."
        return step, failed(message, "CHART", permanent=error.permanent)
    if error.failure and (error.failure in _OUTAGES or step == Step.CONNECTION):
        cause = error.without_address if isinstance(error, KubeError) else error
        message = f"Cluster {release.cluster_name!r} cannot be reached: {cause}."
        return Step.CONNECTION, failed(message, error.failure)
    refused = error.failure in (Failure.INVALID, Failure.PERMISSION)
    return step, failed(
        "The cluster did not accept a request." if error.failure else "Helm failed.",
        error.failure or "HELM",
        str(error),
        permanent=error.permanent if isinstance(error, HelmError) else refused,
    )


def _spread(seconds: float) -> float:
    return seconds * random.uniform(0.75, 1)
