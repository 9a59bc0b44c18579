"""A cluster's side of its backups: it asks for them, and their own reconciler takes them."""

import asyncio
from functools import partial
from typing import Any

from adapters.mongo.store import Store
from entities.base import now
from entities.built_clusters.cluster import BuiltCluster
from entities.cluster_backups.backup import CLUSTER_BACKUPS, BackupReason, BackupState
from entities.cluster_backups.schedule import (
    has_etcd,
    policy_of,
    retry_at,
    standing,
    surplus,
    why_off,
)
from entities.records.conditions import In
from entities.timing import TIMING
from services.cluster_backups.requests import new_backup, summaries
from services.cluster_backups.retention import retire_backups
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed, running

_TAKING = running("Taking a backup.")


async def proven_backup(store: Store, job: Job[Any], reason: BackupReason, key: str) -> Outcome:
    """For a step of a cluster's reconciler, which calls it until it passes. One reason and key
    get one good backup, however often that is.

    It fails while the latest attempt has failed, and starts another after a pause. It also passes,
    and says so, for a verified backup that this server cannot prove, and if the cluster's backups
    are off. A restore takes one even then.
    """
    cluster: BuiltCluster = job.record
    if (off := why_off(cluster)) and not (reason is BackupReason.RESTORE and has_etcd(cluster)):
        return passed(f"No backup was taken. {off}")
    own = [it for it in await summaries(store, cluster) if (it.reason, it.key) == (reason, key)]
    if not own or (own[0].state is BackupState.FAILED and (retry_at(own) or now()) <= now()):
        await ask_for_backup(job, reason, key)
        return _TAKING
    backup = await store.records(CLUSTER_BACKUPS, cluster.account_name).get({"_id": own[0].id})
    if backup is None or not backup.is_settled:
        return _TAKING
    name = backup.metadata.name
    if backup.state is BackupState.FAILED:
        return failed(f"The backup {name} failed. {backup.message}", "BACKUP")
    if backup.state is BackupState.PROVEN:
        return passed(f"The backup {name} is proven.")
    return passed(f"The backup {name} is verified. {backup.message}")


async def keep_backed_up(store: Store, job: Job[Any]) -> None:
    """Follows the schedule and the retention, and keeps `status.backups`, until cancelled."""
    cluster: BuiltCluster = job.record
    while True:
        backups = await summaries(store, cluster)
        status = standing(cluster, backups, now())
        is_busy = any(each.state is BackupState.PENDING for each in backups)
        if status.next_at and status.next_at <= now() and not is_busy:
            await ask_for_backup(job, BackupReason.SCHEDULE)
            is_busy = True
        if old := surplus(backups, policy_of(cluster).keep):
            these = {"_id": In(old)}
            await job.act(partial(retire_backups, account=cluster.account_name, where=these))
        if status != cluster.status.backups:
            cluster.status.backups = status
            await job.publish()
        await asyncio.sleep(TIMING.busy_poll if is_busy else TIMING.cluster_settled_poll)


async def ask_for_backup(job: Job[Any], reason: BackupReason, key: str | None = None) -> None:
    backup = new_backup(job.record, reason, key)
    await job.act(lambda tx: tx.records(CLUSTER_BACKUPS, backup.account_name).insert(backup))
