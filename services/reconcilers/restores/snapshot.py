"""The snapshot that a restore loads."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import IO

from adapters.etcd.revision import UnknownLayout, raise_revision
from adapters.system.scratch_directory import scratch_directory
from entities.cluster_backups.backup import CLUSTER_BACKUPS, BackupError, DamagedBackup
from entities.restores.restore import ClusterRestore
from services.cluster_backups.storage import BackupStorage
from services.reconcilers.cluster_backups.proving import SCRATCH_PREFIX


@asynccontextmanager
async def opened_snapshot(
    storage: BackupStorage, account: str, restore: ClusterRestore
) -> AsyncIterator[IO[bytes]]:
    """A private temporary file: checked whole, and with its revision raised."""
    backups = storage.store.records(CLUSTER_BACKUPS, account)
    backup = await backups.get({"_id": restore.backup_id, "markedForDeletion": False})
    if backup is None:
        raise DamagedBackup("it has been removed")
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
