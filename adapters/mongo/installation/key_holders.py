"""The keys that each running server reports. Expiry is judged by the database's clock alone."""

from adapters.mongo.failures import translated
from adapters.mongo.reconciling.lease_holders import HAS_EXPIRED
from adapters.mongo.store import Store
from entities.base import Model
from entities.records.record import Sealed

KEY_HOLDERS = "keyHolders"
PRESENT_SECONDS = 20


class KeyHolder(Model):
    name: str
    """Its host and process."""
    seals_with: str
    proofs: list[Sealed]
    """One for each key that it can open with."""


async def report_holder(store: Store, holder_id: str, holder: KeyHolder) -> None:
    fields = {key: {"$literal": value} for key, value in holder.document().items()}
    expiry = {"expiresAt": {"$add": ["$$NOW", PRESENT_SECONDS * 1000]}}
    with translated():
        await store.database[KEY_HOLDERS].update_one(
            {"_id": holder_id}, [{"$set": fields | expiry}], upsert=True
        )


async def withdraw_holder(store: Store, holder_id: str) -> None:
    """Also deletes the entries of servers that were killed."""
    with translated():
        await store.database[KEY_HOLDERS].delete_many(
            {"$or": [{"_id": holder_id}, {"$expr": HAS_EXPIRED}]}
        )


async def key_holders(store: Store) -> list[KeyHolder]:
    with translated():
        cursor = store.database[KEY_HOLDERS].find(
            {"$expr": {"$not": HAS_EXPIRED}}, sort=[("name", 1)]
        )
        return [KeyHolder.model_validate(each) for each in await cursor.to_list(None)]
