"""The snapshot that a restore loads."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import IO

from adapters.etcd.revision import UnknownLayout, raise_revision
from adapters.etcd.scratch import LocalEtcd
from adapters.system.scratch_directory import scratch_directory
from entities.cluster_backups.backup import (
    CLUSTER_BACKUPS,
    BackupError,
    ClusterBackup,
    DamagedBackup,
)
from entities.restores.restore import ClusterRestore
from services.cluster_backups.storage import BackupStorage
from services.reconcilers.cluster_backups.proving import SCRATCH_PREFIX, prove
from services.reconcilers.restores.plane import Plane
from services.reconcilers.runtime.steps import Outcome, passed


@asynccontextmanager
async def opened_snapshot(
    storage: BackupStorage, account: str, restore: ClusterRestore
) -> AsyncIterator[IO[bytes]]:
    """A private temporary file: checked whole, and with its revision raised."""
    backup = await _backup_of(storage, account, restore)
    with ExitStack() as stack:
        try:
            path = stack.enter_context(scratch_directory(SCRATCH_PREFIX)) / "snapshot"
            await storage.save_as(backup, path)
            file = stack.enter_context(path.open("r+b"))
            await asyncio.to_thread(raise_revision, file, restore.revision)
        except UnknownLayout as error:
            raise DamagedBackup(str(error)) from None
        except OSError as error:
            message = f"The server's temporary directory cannot hold it: {error.strerror}."
            raise BackupError("SPACE", message) from None
        yield file


async def verify_snapshot(
    storage: BackupStorage, etcd: LocalEtcd, account: str, restore: ClusterRestore, plane: Plane
) -> Outcome:
    """If there is a control plane to lose, a scratch etcd first loads the file as it is sent."""
    async with opened_snapshot(storage, account, restore) as file:
        if restore.has_begun or not await plane.has_state():
            return passed()
        backup = await _backup_of(storage, account, restore)
        obstacle = await prove(storage, etcd, backup, Path(file.name))
    return passed(f"No scratch etcd has loaded it. {obstacle}" if obstacle else "")


async def _backup_of(
    storage: BackupStorage, account: str, restore: ClusterRestore
) -> ClusterBackup:
    backups = storage.store.records(CLUSTER_BACKUPS, account)
    backup = await backups.get({"_id": restore.backup_id, "markedForDeletion": False})
    if backup is None:
        raise DamagedBackup("it has been removed")
    return backup
