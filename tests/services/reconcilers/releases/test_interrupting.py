"""Watching for a newer version beside a release's work."""

import asyncio
from contextlib import suppress

from adapters.mongo.reconciling.leases import Leases
from adapters.mongo.records import Records
from entities.releases.release import RELEASES
from services.reconcilers.releases.reconcile import _while_same
from services.reconcilers.runtime.job import Job
from tests.support.api import manifests as m


async def test_a_run_ends_although_the_driver_drops_the_watchs_cancellation(
    api, backend, monkeypatch
):
    await m.apply(api, m.attached(), m.release())
    release = await backend.store.records(RELEASES, api.account).get({})
    job = Job(RELEASES, release, await Leases(backend.store).acquire(release.id))
    reading, reads, real = asyncio.Event(), [], Records.documents

    async def deaf(records, *arguments):
        reads.append(arguments)
        assert len(reads) == 1, "it goes on after the work has ended"
        reading.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        return await real(records, *arguments)

    monkeypatch.setattr(Records, "documents", deaf)
    job.woken.set()

    assert await _while_same(backend, job, {}, reading.wait()) is True
    assert len(reads) == 1
