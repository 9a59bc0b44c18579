"""Runs a cluster's mirror in the background, and reports each part of it as a check.

Every change to a cluster restarts its reconciler. The mirror carries on meanwhile, and the next run
takes over the reporting, unless it brings other credentials.
"""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Any

from adapters.system.tasks import race
from adapters.telemetry import metrics
from entities.base import now
from entities.built_clusters.cluster import BuiltCluster
from entities.clusters.cluster import ONLINE_FOR, ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.mirror.mirrored import SOURCES
from services.clusters.credentials import ClusterConnector
from services.reconcilers.mirror.connection import Mirror
from services.reconcilers.mirror.findings import Findings
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.metrics import records_in_progress
from services.reconcilers.runtime.steps import Steps

# Kinds that are listed side by side are reported in one write.
_BATCH_SECONDS = 0.1
# The cluster withholds these objects, so there is no mirror of them that could lag.
_WITHHELD = ("PERMISSION", "NOT_FOUND")


async def keep_mirrored(
    connector: ClusterConnector,
    job: Job[Any],
    steps: Steps,
    access: ClusterAccess,
    is_booting: Callable[[], bool] = lambda: False,
    tunnel: str | None = None,
) -> None:
    """Runs until cancelled. `tunnel` is the id of the agent's connection, if there is one."""
    mirror = job.background.work
    if isinstance(mirror, Mirror) and isinstance(job.record, BuiltCluster):
        mirror.renew_certificate(access)
    if not (isinstance(mirror, Mirror) and mirror.suits(job.record, access, tunnel)):
        mirror = Mirror(connector, job, access, tunnel)
        await job.background.start(mirror)
    mirror.is_booting = is_booting
    mirror.bindings.follow_labels(job.record)
    mirror.rules.follow_labels(job.record)
    await race(_keep_reporting(job, steps, mirror.findings), job.background.wait())


async def _keep_reporting(job: Job[ClusterRecord], steps: Steps, findings: Findings) -> None:
    findings.has_changes = True
    async with job.throttle.starts.slot():
        await _report(job, steps, findings)
    while True:
        await findings.changed.wait()
        if findings.has_changes:
            await asyncio.sleep(_BATCH_SECONDS)
        await _report(job, steps, findings)


async def _report(job: Job[ClusterRecord], steps: Steps, findings: Findings) -> None:
    findings.changed.clear()
    findings.report(job.record, steps)
    if (answered := findings.cluster.last_online_at) and answered != job.record.last_online_at:
        await job.publish_time("last_online_at", answered)
    else:
        await job.publish()
    findings.stored(job.record)


def mirror_lag(cluster: ClusterRecord, moment: datetime) -> float | None:
    """None for a cluster that has never been reached, or is being deleted."""
    if cluster.last_online_at is None or cluster.marked_for_deletion:
        return None
    checks = (cluster.status.checks.get(source.check) for _, source in SOURCES)
    behind = [c.started_at for c in checks if c and not c.status and c.reason not in _WITHHELD]
    return max(0, (moment - min([cluster.last_online_at, *behind])).total_seconds())


def _lags() -> list[float]:
    moment, records = now(), records_in_progress()
    lags = (mirror_lag(each, moment) for each in records if isinstance(each, ClusterRecord))
    return [lag for lag in lags if lag is not None]


metrics.MIRRORED_CLUSTERS.read = lambda: len(_lags())
metrics.LAGGING_CLUSTERS.read = lambda: sum(lag >= ONLINE_FOR.total_seconds() for lag in _lags())
metrics.MIRROR_LAG.read = lambda: max(_lags(), default=0)
