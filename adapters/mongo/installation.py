"""The one document that describes a database: its id, its format and a proof of its key."""

from collections.abc import Awaitable, Callable, Sequence

from adapters.mongo.failures import translated
from adapters.mongo.store import Store
from entities.base import Model
from entities.errors import StartupError
from entities.record import Sealed

Migration = Callable[[Store], Awaitable[None]]

_COLLECTION = "installation"
_THE_ONE = {"_id": "installation"}


class Installation(Model):
    id: str
    format_version: int
    key_proof: Sealed


async def read_installation(store: Store) -> Installation | None:
    with translated():
        found = await store.database[_COLLECTION].find_one(_THE_ONE, session=store.session)
    return Installation.model_validate(found) if found else None


async def create_installation(tx: Store, installation: Installation) -> None:
    with translated():
        await tx.database[_COLLECTION].insert_one(
            _THE_ONE | installation.document(), session=tx.session
        )


async def migrate(store: Store, version: int, migrations: Sequence[Migration]) -> None:
    """The first migration takes format 1 to format 2, and so on."""
    if version > len(migrations) + 1:
        raise StartupError(
            f"The database has format {version}, and this fleetgraph reads formats up to "
            f"{len(migrations) + 1}. Run the newer fleetgraph that last used it."
        )
    for reached, migration in enumerate(migrations[version - 1 :], start=version + 1):
        await migration(store)
        with translated():
            await store.database[_COLLECTION].update_one(
                _THE_ONE, {"$set": {"formatVersion": reached}}
            )
