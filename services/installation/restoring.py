"""Loading a checked backup into an empty database.

A mark goes in first, and the installation replaces it last. Until then no server starts on the
database, and another restore may clear away what this one wrote.
"""

import os
from collections.abc import Callable
from pathlib import Path

from adapters.keys.file import KeyFile
from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.installation.identity import (
    Pause,
    begin_restore,
    finish_restore,
    read_installation,
    unfinished_restore,
)
from adapters.mongo.installation.snapshot import (
    drop,
    lasting_collections,
    with_documents,
    write_batch,
)
from adapters.mongo.reconciling.leases import Lease
from adapters.mongo.store import Store
from adapters.system.user import SystemUser
from entities.base import now
from entities.errors import StartupError
from entities.registry import KINDS
from services.installation.backups import Backup
from services.installation.cluster_backup_chunks import match_chunks_to_backups
from services.installation.formats import FORMAT
from services.installation.resuming import hold_expiries
from services.installation.start import START_UP, exclusively
from services.webhooks.deliveries import fail_restored_deliveries


async def restore(store: Store, backup: Backup, tell: Callable[[str], None]) -> Pause:
    return await exclusively(
        store,
        START_UP,
        lambda lease: _load(store, lease, backup),
        lambda: tell("Waiting for another restore, or a server's start, to end."),
    )


async def require_empty(store: Store) -> list[str]:
    """Returns the collections that an unfinished restore wrote to, which do not count."""
    leftovers = await unfinished_restore(store) or []
    others = [name for name in await lasting_collections(store) if name not in leftovers]
    if await read_installation(store) or await with_documents(store, others):
        raise StartupError(
            f"The database {store.database.name!r} is not empty, and a restore never overwrites. "
            "Give it a new --data-dir, or a new database in FLEETGRAPH_MONGO_URL, and start no "
            "server there first. Nothing was changed."
        )
    return leftovers


def install_keys(exported: Path, key_ring: Path, owner: SystemUser | None) -> None:
    wanted = KeyFile.read(exported)
    if not os.path.lexists(key_ring):
        wanted.write_new(key_ring, owner)
    elif not wanted.keys.items() <= KeyFile.read(key_ring).keys.items():
        raise StartupError(
            f"{key_ring} is there already, and lacks keys of {exported}. It is never overwritten: "
            "move it away, or name another in FLEETGRAPH_KEY_RING. Nothing was changed."
        )


async def _load(store: Store, lease: Lease, backup: Backup) -> Pause:
    installation, collections = backup.manifest.installation, list(backup.manifest.counts)
    await drop(store, await require_empty(store))
    await lease.fenced(lambda tx: begin_restore(tx, collections))
    # An older format gets its indexes at the first start, after its migrations.
    if installation.format_version == FORMAT:
        await ensure_indexes(store.database, KINDS)
    for collection, batch in backup.reader.batches():
        if collection not in collections:
            raise backup.reader.damaged("it changed while it was read")
        await write_batch(store, collection, batch)
    await match_chunks_to_backups(store)
    await hold_expiries(store)
    await fail_restored_deliveries(store)
    # The backup of a database that was still paused is as old as the one before it.
    taken = installation.pause.backup_time if installation.pause else backup.manifest.time
    pause = Pause(backup_time=taken, restored_at=now())
    restored = installation.model_copy(update={"pause": pause})
    await lease.fenced(lambda tx: finish_restore(tx, restored))
    return pause
