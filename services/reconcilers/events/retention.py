"""Removes each account's expired warnings, kubeconfigs, deliveries, backups and events, and its
unused charts.

A TTL index would leave cached totals wrong. It would also fix the period in the database, where
changing it needs an administrator's role.
"""

from datetime import timedelta

from adapters.mongo.store import Store
from entities.access.accounts import Account
from entities.base import now
from entities.events.event import AUDIT
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.records.conditions import Below, In
from services.cluster_backups.retention import retire_expired_backups
from services.mirror.warnings import remove_expired_warnings
from services.reconcilers.cluster_backups.proving import remove_abandoned_snapshots
from services.reconcilers.runtime.job import Job
from services.releases.uploads import remove_unused_uploads
from services.webhooks.deliveries import remove_old_deliveries

_KUBECONFIGS_EVERY = 60
_UPLOADS_EVERY = 10
_BATCH = 5000


async def sweep(store: Store, event_retention: timedelta, job: Job[Account]) -> None:
    account, counts = job.record.name, job.memory.counts
    await remove_expired_warnings(store, account)
    await remove_old_deliveries(store, account)
    await retire_expired_backups(store, account)
    if counts["sweeps"] % _KUBECONFIGS_EVERY == 0:
        await store.records(KUBECONFIGS, account).delete({"expiresAt": Below(now())})
    if counts["sweeps"] % _UPLOADS_EVERY == 0:
        await remove_unused_uploads(store, account)
        await remove_abandoned_snapshots()
    counts["sweeps"] += 1
    events = store.records(AUDIT, account)
    is_old = {"creationTime": Below(now() - event_retention)}
    while batch := await events.documents(is_old, ["_id"], _BATCH):
        await events.delete({"_id": In([each["_id"] for each in batch])})
