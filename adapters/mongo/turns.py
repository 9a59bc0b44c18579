"""Lets transactions that share no record take turns, as those that count against a limit must."""

from adapters.mongo.failures import translated
from adapters.mongo.store import Store


async def take_turn(tx: Store, name: str) -> None:
    """Of two transactions that take the same turn at once, one conflicts and runs again."""
    with translated():
        await tx.database["turns"].update_one(
            {"_id": name}, {"$inc": {"taken": 1}}, upsert=True, session=tx.session
        )
