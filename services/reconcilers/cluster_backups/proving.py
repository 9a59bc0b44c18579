"""Restores a backup into a scratch etcd, and reads the cluster's objects from it."""

import asyncio
import re
import shutil
from pathlib import Path

from adapters.etcd import EtcdError
from adapters.etcd.scratch import LocalEtcd, NotRun
from adapters.system.scratch_directory import remove_abandoned, scratch_directory
from entities.base import Long
from entities.cluster_backups.backup import BackupState, ClusterBackup, DamagedBackup
from entities.errors import OutsideError
from entities.timing import TIMING
from services.cluster_backups.etcd_access import require_holds
from services.cluster_backups.storage import BackupStorage

SCRATCH_PREFIX = "fleetgraph-trial-"
_SPARE_BYTES = 256 * 2**20
"""etcd reserves two logs of 64 MB."""


async def remove_abandoned_snapshots() -> None:
    """A server that was killed in a trial leaves one, with its Secrets in the clear."""
    await asyncio.to_thread(remove_abandoned, SCRATCH_PREFIX)


async def prove(
    storage: BackupStorage, etcd: LocalEtcd, backup: ClusterBackup, file: Path | None = None
) -> str | None:
    """None if it is proven, or else why the trial shows nothing. Raises if the backup is bad.

    `file` is tried in place of the stored snapshot.
    """
    try:
        await remove_abandoned_snapshots()
        async with asyncio.timeout(TIMING.backup_trial + (backup.size_bytes or 0) / 2**20):
            with scratch_directory(SCRATCH_PREFIX) as directory:
                await _trial(storage, etcd, backup, directory, file)
    except TimeoutError:
        return "The trial restore did not end in time."
    except OSError as error:
        return f"The server's temporary directory cannot be used: {error.strerror}."
    except NotRun as error:
        return str(error)
    except EtcdError as error:
        was_read = backup.state is BackupState.PROVEN
        if was_read or _series(backup.etcd_version or "") <= _series(etcd.version):
            raise DamagedBackup(str(error).rstrip(".")) from None
        return f"It is from etcd {backup.etcd_version}, which is newer than the server's. {error}"
    except DamagedBackup:
        raise
    except OutsideError as error:
        return f"It could not be read again: {error}"
    return None


async def _trial(
    storage: BackupStorage,
    local: LocalEtcd,
    backup: ClusterBackup,
    directory: Path,
    file: Path | None,
) -> None:
    needed = (1 if file else 2) * (backup.size_bytes or 0) + _SPARE_BYTES
    if shutil.disk_usage(directory).free < needed:
        raise NotRun(f"The server's temporary directory needs {needed // 2**20} MiB free.")
    if file is None:
        await storage.save_as(backup, file := directory / "snapshot")
    async with local.scratch(directory, file) as etcd:
        await require_holds(etcd, backup.cluster_uid)
        revision, count = (await etcd.status()).revision, await etcd.count("/registry/")
    backup.etcd_revision = Long(max(revision, backup.etcd_revision or 0))
    backup.object_count = Long(count)


def _series(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)[:2]]
