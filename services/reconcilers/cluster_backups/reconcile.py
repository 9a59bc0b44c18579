"""The reconciler of backups. It has its own lease, so a change to a cluster interrupts no backup.

A backup is tried once. Whoever asked for it asks for another.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from adapters.etcd.scratch import LocalEtcd
from adapters.keys.ring import BrokenSeal
from entities.cluster_backups.backup import (
    CLUSTER_BACKUPS,
    PROOF_CHECK,
    SNAPSHOT_CHECK,
    BackupError,
    BackupState,
    ClusterBackup,
)
from entities.errors import OutsideError
from entities.records.conditions import In
from entities.records.status import CheckMeta
from entities.timing import TIMING
from services.backend import Backend
from services.cluster_backups.retention import retire_backups
from services.cluster_backups.storage import BackupStorage
from services.clusters.credentials import ClusterConnector, DifferentCluster
from services.reconcilers.cluster_backups.proving import prove
from services.reconcilers.cluster_backups.taking import take
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, failed, passed, running

_STEPS = (
    CheckMeta(name=SNAPSHOT_CHECK, title="Take, store and verify the snapshot"),
    CheckMeta(name=PROOF_CHECK, title="Restore it into a scratch etcd", is_optional=True),
)
_REMOVAL = CheckMeta(name="removeChunks", title="Remove the snapshot")
_SNAPSHOTS_AT_ONCE = 4


def cluster_backup_reconciler(backend: Backend) -> Reconciler[ClusterBackup]:
    work = _Backups(backend.connector, backend.backup_storage, backend.local_etcd)
    return Reconciler(CLUSTER_BACKUPS, work.reconcile, interruptible=True, keeps_lease=False)


class _Backups:
    def __init__(
        self, connector: ClusterConnector, storage: BackupStorage, etcd: LocalEtcd
    ) -> None:
        self._connector, self._storage, self._etcd = connector, storage, etcd
        self._snapshots, self._trials = asyncio.Semaphore(_SNAPSHOTS_AT_ONCE), asyncio.Lock()

    async def reconcile(self, job: Job[ClusterBackup]) -> float | None:
        backup = job.record
        if backup.marked_for_deletion:
            return await self._remove(job)
        if backup.is_settled:
            return None
        steps, step = Steps(backup, _STEPS), SNAPSHOT_CHECK
        try:
            await self._take(job, steps)
            step = PROOF_CHECK
            await self._prove(job, steps)
            await self._make_room(job)
        except OutsideError as error:
            await self._discard_chunks(backup)
            backup.state, backup.message = BackupState.FAILED, _sentence(str(error))
            steps.report(step, failed(backup.message, error.failure))
        await job.publish()
        return None

    async def _take(self, job: Job[ClusterBackup], steps: Steps) -> None:
        if job.record.state is BackupState.PENDING:
            steps.report(SNAPSHOT_CHECK, running())
            try:
                async with self._snapshots, asyncio.timeout(TIMING.backup_timeout):
                    await take(self._connector, self._storage, job)
            except TimeoutError:
                raise BackupError("TIMEOUT", "The snapshot did not end in time.") from None
            except DifferentCluster:
                raise BackupError("CONFLICT", "Another cluster answers at its address.") from None
            except BrokenSeal:
                raise BackupError("KEYS", "The cluster's keys cannot be opened.") from None
            except OSError as error:
                cause = f"The server's temporary directory cannot be used: {error.strerror}."
                raise BackupError("NO_SPACE", cause) from None
            job.record.state = BackupState.VERIFIED
        steps.report(SNAPSHOT_CHECK, passed())

    async def _prove(self, job: Job[ClusterBackup], steps: Steps) -> None:
        backup = job.record
        steps.report(PROOF_CHECK, running())
        await job.publish()
        async with self._trials:
            obstacle = await prove(self._storage, self._etcd, backup)
        if obstacle:
            backup.message = f"No trial restore has read it. {_sentence(obstacle)}"
            steps.report(PROOF_CHECK, replace(passed(backup.message), reason="NOT_PROVEN"))
        else:
            backup.state = BackupState.PROVEN
            steps.report(PROOF_CHECK, passed())

    async def _make_room(self, job: Job[ClusterBackup]) -> None:
        """Before the backup is stored as settled, so that a crash does not skip this."""
        account = job.record.account_name
        if not job.record.bucket and (excess := (await self._storage.space(account)).excess):
            await job.act(partial(retire_backups, account=account, where={"_id": In(excess)}))

    async def _discard_chunks(self, backup: ClusterBackup) -> None:
        """If that is refused, the record's removal tries again."""
        with suppress(OutsideError):
            await self._delete_chunks(backup)
            backup.snapshot = backup.sealed = backup.stored_bytes = None

    async def _delete_chunks(self, backup: ClusterBackup) -> None:
        if backup.snapshot:
            await (await self._storage.chunks_of(backup)).delete_all()

    async def _remove(self, job: Job[ClusterBackup]) -> float | None:
        steps = Steps(job.record, [_REMOVAL], job.memory)
        if await steps.run(_REMOVAL.name, lambda: self._delete_chunks(job.record)):
            await job.forget()
            return None
        await job.publish()
        return TIMING.step_recheck


def _sentence(text: str) -> str:
    """Errors of Kubernetes are worded to follow a colon."""
    is_named = text.startswith("etcd")
    return f"{text if is_named else text[:1].upper() + text[1:]}".rstrip(".") + "."
