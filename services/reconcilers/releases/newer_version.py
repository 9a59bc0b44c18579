"""Noticing a newer version of the chart that the release's range allows."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from entities.base import now
from entities.charts.chart import ChartError
from entities.releases.release import HelmRelease
from services.backend import Backend
from services.reconcilers.runtime.job import Job
from services.releases.charts import newer_version
from services.releases.secrets import secrets_of

# An index can be large, and its repository is often somebody else's.
_DRIFT_INTERVALS = 12
_MAX_SECONDS = 60


async def note_newer_version(backend: Backend, job: Job[HelmRelease]) -> None:
    """A repository that is down is no fault of a deployed release."""
    release, ledger = job.record, job.record.status.ledger
    pause = timedelta(seconds=_DRIFT_INTERVALS * release.spec.drift_interval_seconds)
    is_recent = ledger.versions_checked_at and now() - ledger.versions_checked_at < pause
    if is_recent and ledger.versions_checked_for == release.record_version:
        return
    with suppress(ChartError, TimeoutError):
        async with asyncio.timeout(_MAX_SECONDS):
            found = await newer_version(backend, release, secrets_of(backend, release))
        release.status.available_version = found
    ledger.versions_checked_at, ledger.versions_checked_for = now(), release.record_version
    await job.publish()
