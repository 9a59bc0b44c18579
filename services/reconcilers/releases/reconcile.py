"""Keeps Helm releases as their records ask.

A change that the cluster would notice gets a new rollout, whose label goes onto Helm's revision
and into the names of the hooks' Jobs. So a run can tell from the cluster what is done
already, and a restart or a rename repeats nothing. Only a new rollout interrupts a run.
"""

import asyncio
from contextlib import suppress
from functools import partial

from adapters.system.tasks import race
from entities.base import Document
from entities.errors import Unavailable
from entities.releases.release import RELEASES, HelmRelease
from services.backend import Backend
from services.reconcilers.releases.attempt import attempt
from services.reconcilers.releases.newer_version import note_newer_version
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job, Superseded

_POLL_SECONDS = 0.5


def release_reconciler(backend: Backend) -> Reconciler[HelmRelease]:
    return Reconciler(
        RELEASES, partial(_reconcile, backend), interruptible=False, follows_clusters=True
    )


async def _reconcile(backend: Backend, job: Job[HelmRelease]) -> float | None:
    if job.record.status.ledger.abandoned == job.record.rollout.number:
        return None
    work = asyncio.ensure_future(attempt(backend, job))
    release = job.record
    await race(
        work, _until_superseded(backend, release, {"rollout.number": release.rollout.number})
    )
    if release.is_rolled_out and not (release.marked_for_deletion or job.narrowed):
        # A slow repository must not hold up any change.
        changed = _until_superseded(backend, release, {"recordVersion": release.record_version})
        await race(note_newer_version(backend, job), changed)
    return work.result()


async def _until_superseded(backend: Backend, release: HelmRelease, same: Document) -> None:
    releases = backend.store.records(RELEASES, release.account_name)
    unchanged = {"_id": release.id, **same}
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        # The lease decides how long work may go on without the database.
        with suppress(Unavailable):
            if not await releases.documents(unchanged, ["_id"]):
                raise Superseded
