"""Runs a cluster's mirror in the background, and reports each part of it as a check.

Every change to a cluster restarts its reconciler. The mirror carries on meanwhile, and the next run
takes over the reporting, unless it brings other credentials.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from adapters.system.tasks import race
from entities.built_clusters.cluster import BuiltCluster
from entities.clusters.cluster import ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.records.status import Progress
from services.backend import Backend
from services.reconcilers.mirror.connection import Mirror
from services.reconcilers.mirror.findings import Findings
from services.reconcilers.runtime.job import Job

# Kinds that are listed side by side are reported in one write.
_GATHER_SECONDS = 0.1


async def keep_mirrored(
    backend: Backend,
    job: Job[Any],
    progress: Progress,
    access: ClusterAccess,
    is_booting: Callable[[], bool] = lambda: False,
    tunnel: str | None = None,
) -> None:
    """Runs until cancelled. `tunnel` is the id of the agent's connection, if there is one."""
    mirror = job.background.work
    if isinstance(mirror, Mirror) and isinstance(job.record, BuiltCluster):
        mirror.renew_certificate(access)
    if not (isinstance(mirror, Mirror) and mirror.suits(job.record, access, tunnel)):
        mirror = Mirror(backend, job, access, tunnel)
        await job.background.start(mirror)
    mirror.is_booting = is_booting
    await race(_keep_reporting(job, progress, mirror.findings), job.background.wait())


async def _keep_reporting(job: Job[ClusterRecord], progress: Progress, findings: Findings) -> None:
    findings.has_news = True
    async with job.crowd.starts.turn():
        await _report(job, progress, findings)
    while True:
        await findings.changed.wait()
        if findings.has_news:
            await asyncio.sleep(_GATHER_SECONDS)
        await _report(job, progress, findings)


async def _report(job: Job[ClusterRecord], progress: Progress, findings: Findings) -> None:
    findings.changed.clear()
    findings.report(job.record, progress)
    if (answered := findings.cluster.last_online_at) and answered != job.record.last_online_at:
        await job.publish_time("last_online_at", answered)
    else:
        await job.publish()
