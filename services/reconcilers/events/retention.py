"""Removes each account's expired warnings, kubeconfigs and events, and its unused charts.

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
from services.releases.uploads import remove_unused_uploads

_KUBECONFIGS_EVERY = 60
_UPLOADS_EVERY = 10
_BATCH = 5000


def retention_reconciler(backend: Backend) -> Reconciler[Account]:
    return Reconciler(ACCOUNTS, partial(_sweep, backend), interruptible=True)


async def _sweep(backend: Backend, job: Job[Account]) -> float:
    store, account, counts = backend.store, job.record.name, job.memory.counts
    await remove_expired_warnings(store, account)
    if counts["sweeps"] % _KUBECONFIGS_EVERY == 0:
        await store.records(KUBECONFIGS, account).delete({"expiresAt": Below(now())})
    if counts["sweeps"] % _UPLOADS_EVERY == 0:
        await remove_unused_uploads(store, account)
    counts["sweeps"] += 1
    events = store.records(AUDIT, account)
    is_old = {"creationTime": Below(now() - backend.event_retention)}
    while batch := await events.documents(is_old, ["_id"], _BATCH):
        await events.delete({"_id": In([each["_id"] for each in batch])})
    return TIMING.warning_sweep
