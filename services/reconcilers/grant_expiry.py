"""Puts a grant's expiry in the timeline. Its rights end on time whether or not this runs."""

from adapters.mongo.store import Store
from entities.access.grants import GRANTS, Grant
from entities.base import seconds_since
from entities.events.entries import entry_about
from entities.events.event import AUDIT, AuditAction
from entities.records.record import SYSTEM
from entities.timing import TIMING
from services.backend import Backend
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job


def grant_expiry_reconciler(_backend: Backend) -> Reconciler[Grant]:
    return Reconciler(GRANTS, _report_expiry, interruptible=True, keeps_lease=False)


async def _report_expiry(job: Job[Grant]) -> float | None:
    grant = job.record
    if grant.expires_at is None or grant.expires_at == grant.reported_expiry:
        return None
    if (left := -seconds_since(grant.expires_at)) > 0:
        return min(left, TIMING.wall_clock_poll)

    async def report(tx: Store) -> None:
        reported = {"reportedExpiry": grant.expires_at}
        await tx.records(GRANTS, grant.account_name).set({"_id": grant.id}, reported)
        entry = entry_about(
            GRANTS, grant.document(), SYSTEM, AuditAction.EXPIRED, message=grant.spec.in_words()
        )
        await tx.records(AUDIT, grant.account_name).insert(entry)

    await job.act(report)
    return None
