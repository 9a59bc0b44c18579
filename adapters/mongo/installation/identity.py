"""The one document that describes a database: its id, its format and a proof of its key."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from adapters.mongo.failures import translated
from adapters.mongo.store import Store
from entities.base import Document, Model
from entities.errors import NewerFormat, StartupError
from entities.records.record import Sealed

Migration = Callable[[Store], Awaitable[None]]

OLDEST_FORMAT = 2
"""That of 0.1.0, the first release."""
INSTALLATION = "installation"
_THE_ONE = {"_id": "installation"}
_RESTORE = {"_id": "restore"}
"""The marker that replaces the installation document while a restore is running."""


class Pause(Model):
    """After a restore: no reconciler runs, and only operators get in."""

    backup_time: datetime
    restored_at: datetime | None = None
    """None after a restore by 0.1.0, which held no expiries."""


class Installation(Model):
    id: str
    format_version: int
    migrating_to: int | None = None
    """Set before a migration's first write, so that older servers stop and do not start again."""
    key_proof: Sealed
    """Under the key that servers seal with."""
    previous_proof: Sealed | None = None
    """Under the key before that one, until a rotation has resealed everything."""
    pause: Pause | None = None

    @property
    def proofs(self) -> list[Sealed]:
        return [each for each in (self.key_proof, self.previous_proof) if each]


async def read_installation(store: Store) -> Installation | None:
    with translated():
        found = await store.database[INSTALLATION].find_one(_THE_ONE, session=store.session)
    return Installation.model_validate(found) if found else None


async def format_needed(store: Store) -> int:
    """0 before the first start. Every format keeps these two fields, whatever else it changes."""
    with translated():
        found = await store.database[INSTALLATION].find_one(_THE_ONE, session=store.session) or {}
    return max(int(found.get(name, 0)) for name in ("formatVersion", "migratingTo"))


async def create_installation(tx: Store, installation: Installation) -> None:
    with translated():
        await tx.database[INSTALLATION].insert_one(
            _THE_ONE | installation.document(), session=tx.session
        )


async def set_proofs(tx: Store, current: Sealed, previous: Sealed | None) -> None:
    proofs = {"keyProof": current.document(), "previousProof": previous and previous.document()}
    await _update(tx, {"$set": proofs})


async def end_pause(store: Store) -> bool:
    """False if there was none."""
    return await _update(store, {"$unset": {"pause": True}})


async def unfinished_restore(store: Store) -> list[str] | None:
    """The collections that it may have written to."""
    with translated():
        found = await store.database[INSTALLATION].find_one(_RESTORE, session=store.session)
    return list(found["collections"]) if found else None


async def begin_restore(tx: Store, collections: Sequence[str]) -> None:
    with translated():
        await tx.database[INSTALLATION].replace_one(
            _RESTORE, {"collections": list(collections)}, upsert=True, session=tx.session
        )


async def finish_restore(tx: Store, installation: Installation) -> None:
    await create_installation(tx, installation)
    with translated():
        await tx.database[INSTALLATION].delete_one(_RESTORE, session=tx.session)


def require_known_format(version: int, latest: int, subject: str = "database") -> None:
    if 0 < version < OLDEST_FORMAT:
        raise StartupError(
            f"The {subject} has format {version}, from before the first release. Serve it once "
            "with fleetgraph 0.1.0, which migrates it, or start with an empty database."
        )
    if version > latest:
        raise NewerFormat(
            f"The {subject} has format {version}, and this fleetgraph reads formats up to "
            f"{latest}. Run the newer fleetgraph that last used it."
        )


async def migrate(
    store: Store,
    version: int,
    migrations: Sequence[Migration],
    once_marked: Migration | None = None,
) -> None:
    """The first migration starts from the oldest format. `once_marked` runs before those due."""
    latest = OLDEST_FORMAT + len(migrations)
    require_known_format(version, latest)
    if version < latest:
        await _update(store, {"$max": {"migratingTo": latest}})
        if once_marked:
            await once_marked(store)
    for reached, migration in enumerate(migrations[version - OLDEST_FORMAT :], start=version + 1):
        await migration(store)
        await _update(store, {"$set": {"formatVersion": reached}})
    await _update(store, {"$unset": {"migratingTo": True}})


async def _update(store: Store, change: Document) -> bool:
    with translated():
        result = await store.database[INSTALLATION].update_one(
            _THE_ONE, change, session=store.session
        )
    return result.modified_count > 0
