"""The backup before a deletion. It never holds up that of a cluster which does not answer."""

import asyncio
from typing import Any

from adapters.hosted_processes import ProcessHost
from adapters.keys.ring import BrokenSeal
from entities.base import now, seconds_since
from entities.built_clusters.cluster import BuiltCluster, ClusterPhase
from entities.cluster_backups.backup import BackupReason, BackupState
from entities.cluster_backups.schedule import BackupSummary, why_off
from entities.errors import ApiError
from entities.timing import TIMING
from services.cluster_backups.etcd_access import answers
from services.cluster_backups.requests import summaries
from services.clusters.credentials import ClusterConnector
from services.reconcilers.built_clusters.backups import ask_for_backup
from services.reconcilers.hosted_clusters.processes import ProcessRunner
from services.reconcilers.runtime.job import Job

_ATTEMPTS = 4
_PAUSE_FACTOR = 6


async def take_final_backup(connector: ClusterConnector, host: ProcessHost, job: Job[Any]) -> None:
    cluster: BuiltCluster = job.record
    if cluster.forgotten or why_off(cluster) or not cluster.founded_at or cluster.teardown_since:
        return
    # A revived cluster has the final backup of its earlier life too.
    key = f"{cluster.id} {cluster.metadata.deletion_timestamp}"
    while True:
        own = [each for each in await summaries(connector.store, cluster) if each.key == key]
        if own and own[0].state is BackupState.PENDING and not _has_timed_out(own[0]):
            await asyncio.sleep(TIMING.backup_final_poll)
            continue
        if own:
            is_repeatable = own[0].state is BackupState.FAILED and len(own) < _ATTEMPTS
            if not (is_repeatable and await _is_alive(connector, host, job)):
                break
            again = f"Attempt {len(own) + 1} of {_ATTEMPTS} follows."
            await _tell(job, f"The final backup failed. {own[0].message} {again}")
            await asyncio.sleep(TIMING.backup_final_retry * _PAUSE_FACTOR ** (len(own) - 1))
        await ask_for_backup(job, BackupReason.DELETION, key)
        await _tell(job, "Taking a final backup.")
    cluster.teardown_since = now()
    await job.publish()


async def _is_alive(connector: ClusterConnector, host: ProcessHost, job: Job[Any]) -> bool:
    if not job.record.runs_as_processes:
        return await answers(connector, job.record)
    try:
        etcd = await ProcessRunner(connector.store, host, job).start_etcd(connector.keys)
    except (ApiError, BrokenSeal):
        return False
    return etcd is not None and not etcd.has_failed


async def _tell(job: Job[Any], reason: str) -> None:
    job.record.status.enter(ClusterPhase.DELETING, reason)
    await job.publish()


def _has_timed_out(backup: BackupSummary) -> bool:
    return abs(seconds_since(backup.creation_time)) > TIMING.backup_timeout
