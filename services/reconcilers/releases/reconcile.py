"""Keeps Helm releases as their records ask.

A change that the cluster would notice gets a new rollout, whose label goes onto Helm's revision
and into the names of the hooks' Jobs. So a run can tell from the cluster what is done
already, and a restart or a rename repeats nothing. Only a new rollout interrupts a run.
"""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

from adapters.system.tasks import race
from entities.base import Document, now
from entities.charts.chart import ChartError
from entities.clusters.cluster import CLUSTERS
from entities.errors import Unavailable
from entities.releases.release import RELEASES, HelmRelease
from services.backend import Backend
from services.reconcilers.releases.attempt import attempt
from services.reconcilers.releases.sources import retry_if_sources_differ
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job, Superseded
from services.releases.secrets import secrets_of

T = TypeVar("T")

_POLL_SECONDS = 0.5
# An index can be large, and its repository is often somebody else's.
_DRIFT_CHECKS_PER_LOOKUP = 12
_LOOKUP_SECONDS = 60


def release_reconciler(backend: Backend) -> Reconciler[HelmRelease]:
    reconcile = partial(_reconcile, backend)
    return Reconciler(
        RELEASES,
        reconcile,
        interruptible=False,
        follows={CLUSTERS: "clusterName"},
        keeps_lease=False,
    )


async def _reconcile(backend: Backend, job: Job[HelmRelease]) -> float | None:
    if job.record.status.ledger.abandoned == job.record.rollout.number:
        if not _follows_sources(job.record):
            return None
        return await retry_if_sources_differ(backend.connector, backend.charts, job)
    release = job.record
    work = attempt(backend.connector, backend.charts, job)
    pause = await _while_same(backend, job, {"rollout.number": release.rollout.number}, work)
    if release.is_rolled_out and job.record is release and not release.marked_for_deletion:
        # A slow repository must not hold up any change.
        same = {"recordVersion": release.record_version}
        await _while_same(backend, job, same, _note_newer_version(backend, job))
    if pause is None and _follows_sources(release):
        return release.spec.drift_interval_seconds
    return pause


def _follows_sources(release: HelmRelease) -> bool:
    return bool(release.spec.values_from) and not release.marked_for_deletion


async def _while_same(
    backend: Backend, job: Job[HelmRelease], same: Document, work: Awaitable[T]
) -> T:
    """Stops `work` with `Superseded` once the stored release no longer matches `same`."""
    releases = backend.store.records(RELEASES, job.record.account_name)
    unchanged, task = {"_id": job.record.id, **same}, asyncio.ensure_future(work)

    async def watch() -> None:
        await job.woken.wait()
        # The driver can drop a cancellation, and `race` would then wait for this for ever.
        while not task.done():
            # The lease decides how long work may go on without the database.
            with suppress(Unavailable):
                if not await releases.documents(unchanged, ["_id"]):
                    raise Superseded
            await asyncio.wait([task], timeout=_POLL_SECONDS)

    await race(task, watch())
    return task.result()


async def _note_newer_version(backend: Backend, job: Job[HelmRelease]) -> None:
    """The newest that the range allows. A repository that is down does not fail the release."""
    release, ledger = job.record, job.record.status.ledger
    pause = timedelta(seconds=_DRIFT_CHECKS_PER_LOOKUP * release.spec.drift_interval_seconds)
    is_recent = ledger.versions_checked_at and now() - ledger.versions_checked_at < pause
    if is_recent and ledger.versions_checked_for == release.record_version:
        return
    with suppress(ChartError, TimeoutError):
        async with asyncio.timeout(_LOOKUP_SECONDS):
            found = await backend.charts.newer_version(release, secrets_of(backend.keys, release))
        release.status.available_version = found
    ledger.versions_checked_at, ledger.versions_checked_for = now(), release.record_version
    await job.publish()
