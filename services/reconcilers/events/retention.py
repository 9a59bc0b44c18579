"""Removes each account's expired warnings and kubeconfigs, and events past their retention.

A TTL index would leave cached totals wrong. It would also fix the period in the database, where
changing it needs an administrator's role.
"""

from functools import partial

from entities.access.accounts import ACCOUNTS, Account
from entities.base import now
from entities.events.event import AUDIT
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.records.conditions import Below, In
from entities.timing import TIMING
from services.backend import Backend
from services.mirror.warnings import remove_expired_warnings
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job

_THOROUGH_EVERY = 60
"""Every Nth sweep removes more than warnings."""
_BATCH = 5000


def retention_reconciler(backend: Backend) -> Reconciler[Account]:
    return Reconciler(ACCOUNTS, partial(_sweep, backend), interruptible=True)


async def _sweep(backend: Backend, job: Job[Account]) -> float:
    await remove_expired_warnings(backend.store, job.record.name)
    if job.memory.counts["sweeps"] % _THOROUGH_EVERY == 0:
        await _remove_old_records(backend, job)
    job.memory.counts["sweeps"] += 1
    return TIMING.warning_sweep


async def _remove_old_records(backend: Backend, job: Job[Account]) -> None:
    await backend.store.records(KUBECONFIGS, job.record.name).delete({"expiresAt": Below(now())})
    events = backend.store.records(AUDIT, job.record.name)
    is_old = {"creationTime": Below(now() - backend.event_retention)}
    while batch := await events.documents(is_old, ["_id"], _BATCH):
        await events.delete({"_id": In([each["_id"] for each in batch])})
