"""Backs up what a restore is about to replace."""

import time
from typing import Any

from entities.cluster_backups.backup import BackupReason, BackupState
from entities.restores.restore import ClusterRestore
from entities.timing import TIMING
from services.cluster_backups.etcd_access import answers
from services.cluster_backups.requests import summaries
from services.clusters.credentials import ClusterConnector
from services.reconcilers.built_clusters.backups import proven_backup
from services.reconcilers.restores.plane import Plane
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed, pending


class UndoBackup:
    def __init__(
        self, connector: ClusterConnector, job: Job[Any], restore: ClusterRestore, plane: Plane
    ) -> None:
        self._connector, self._job, self._restore, self._plane = connector, job, restore, plane
        self._silent_since: float | None = None

    async def step(self) -> Outcome:
        """A control plane that answers is never replaced without a backup, unless that is asked."""
        store, restore = self._connector.store, self._restore
        if restore.skips_backup:
            return passed("No backup was taken, as asked.")
        if restore.has_begun or not await self._plane.has_state():
            return passed("There is no control plane to back up.")
        own = (it for it in await summaries(store, self._job.record) if it.key == restore.attempt)
        backup = next(own, None)
        if backup is None or backup.state is BackupState.FAILED:
            if not await answers(self._connector, self._job.record):
                return self._unanswered()
            self._silent_since = None
            if backup:
                return failed(
                    f"What is there could not be backed up. {backup.message} Put that right, or "
                    "pass skipBackup: true (`--skip-backup` on the command line).",
                    "BACKUP",
                )
        outcome = await proven_backup(store, self._job, BackupReason.RESTORE, restore.attempt)
        if backup and outcome.has_passed:
            restore.undo_backup_id = backup.id
        # The next pass asks whether the control plane still answers.
        return pending(outcome.message) if outcome.has_failed else outcome

    def _unanswered(self) -> Outcome:
        self._silent_since = self._silent_since or time.monotonic()
        if time.monotonic() - self._silent_since < TIMING.restore_silence:
            return pending("Waiting for the control plane to answer.")
        return passed("No backup was taken, because the control plane does not answer.")
