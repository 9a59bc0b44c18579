"""Reads a release's `valuesFrom` on every run, and starts a rollout when that has changed.

The sealed report keeps a digest of what the present rollout read. So a rollback lasts until a
source changes again, and a change is not lost in a crash.
"""

from contextlib import suppress
from hashlib import sha256

from adapters.helm import HelmError
from adapters.kubernetes import KubeClient, KubeError
from entities.clusters.cluster import CLUSTERS
from entities.errors import ApiError
from entities.releases.history import keep_values_file
from entities.releases.release import HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.releases.status import SourcesRead, Step
from services.clusters.credentials import ClusterConnector, DifferentCluster
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.releases.steps import ReleaseSteps
from services.reconcilers.runtime.job import Job, Superseded
from services.reconcilers.runtime.steps import passed, running
from services.releases.charts import Charts
from services.releases.secrets import secrets_of
from services.releases.sourced_values import SourceError, hide_read, read_sources

_LOOK_SECONDS = 30


async def read_for_run(context: ReleaseContext) -> str:
    """What they hold. Raises `Superseded` once a change of theirs has started a new rollout."""
    release, steps = context.release, context.steps
    if not release.spec.values_from:
        return ""
    steps.current = Step.VALUES
    is_rolling_back = release.rollout.rollback_to and not release.is_rolled_out
    try:
        sources = await read_sources(context.charts.store, context.kube, release)
    except SourceError:
        if not is_rolling_back:
            raise
        steps.report(Step.VALUES, passed("Helm keeps the values of the revision."))
        return ""
    await hide_read(steps.hidden, sources)
    read, known = _digested(release, sources), steps.sources_read
    is_first = not release.is_rolled_out and (known is None or known.rollout != read.rollout)
    if is_first:
        steps.sources_read = read
    elif read != known and not is_rolling_back:
        await _roll_out_again(context.charts, release, context.secrets, steps)
        raise Superseded
    steps.report(Step.VALUES, passed())
    return sources


async def retry_if_sources_differ(
    connector: ClusterConnector, charts: Charts, job: Job[HelmRelease]
) -> float:
    """For a rollout that has failed for good, which other values may mend. Returns the pause."""
    release, secrets = job.record, secrets_of(charts.keys, job.record)
    clusters = charts.store.records(CLUSTERS, release.account_name)
    cluster, sources = await clusters.get({"_id": release.cluster_id}), None
    if cluster and (access := connector.access(cluster)):
        limited = release.runs_as.applied_to(access) if release.runs_as else access
        with suppress(ApiError, HelmError, KubeError, DifferentCluster, TimeoutError):
            async with (
                connector.connect(cluster, _LOOK_SECONDS),
                KubeClient(limited, connector.egress) as kube,
            ):
                sources = await read_sources(charts.store, kube, release)
    steps = ReleaseSteps(charts.keys, job, secrets)
    known = steps.sources_read
    if sources is None or known == (read := _digested(release, sources)):
        return release.spec.drift_interval_seconds
    if release.rollout.rollback_to and (known is None or known.rollout != read.rollout):
        # A rollback that failed must not turn into an upgrade by itself.
        steps.sources_read = read
        await steps.publish()
        return release.spec.drift_interval_seconds
    await _roll_out_again(charts, release, secrets, steps)
    return 0


def _digested(release: HelmRelease, sources: str) -> SourcesRead:
    return SourcesRead(rollout=release.rollout.label, digest=sha256(sources.encode()).hexdigest())


async def _roll_out_again(
    charts: Charts, release: HelmRelease, stored: ReleaseSecrets, steps: ReleaseSteps
) -> None:
    secrets = stored.model_copy(deep=True)
    keep_values_file(release, stored, secrets)
    release.rollout, release.sealed = release.rollout.next(), charts.keys.seal(release, secrets)
    release.status.ledger.failures = 0
    steps.reset()
    steps.report(Step.VALUES, running("A source has changed."))
    await steps.publish()
