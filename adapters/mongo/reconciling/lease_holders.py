"""The processes that hold leases. A lease lasts as long as its holder's entry, so a process renews
one document however many it holds, and one that no transaction writes.

An expired entry is deleted by whoever finds it, and its id is never used again. Expiry is judged by
the database's clock alone.
"""

import asyncio
import secrets
import time
from collections.abc import Callable

from adapters.mongo.connection.client import Database

LEASES = "leases"
"""Holders' entries are kept beside their leases."""
PREFIX = "holders/"
_FURTHEST_EXPIRY_MS = 15 * 60 * 1000
HAS_EXPIRED = {
    "$or": [
        {"$lte": ["$expiresAt", "$$NOW"]},
        # Written while the database's clock was ahead, and not renewed since its correction.
        {"$gt": ["$expiresAt", {"$add": ["$$NOW", _FURTHEST_EXPIRY_MS]}]},
    ]
}


class Holder:
    """This process. `on_end` is called when its entry turns out to be gone."""

    def __init__(self, database: Database, seconds: float, on_end: Callable[[], None]) -> None:
        self._collection, self._seconds, self._on_end = database[LEASES], seconds, on_end
        self._renewing = asyncio.Lock()
        self._renewed: float | None = None
        self.id = PREFIX + secrets.token_hex(8)
        self.is_replica = False

    def is_older_than(self, seconds: float) -> bool:
        return self._renewed is None or time.monotonic() - self._renewed >= seconds

    def seconds_left(self) -> float:
        """How long a renewal may take from now before the entry must be taken for expired. After a
        stall of this process it still gets a chance, as nobody may have noticed."""
        age = 0 if self._renewed is None else time.monotonic() - self._renewed
        return max(self._seconds - age, self._seconds / 4)

    async def renew(self, if_older_than: float = 0) -> None:
        if not self.is_older_than(if_older_than):
            return
        async with self._renewing:
            started = time.monotonic()
            if not self.is_older_than(if_older_than):
                return
            while not await self._extend():
                self._end()
            self._renewed = started

    async def leave(self) -> None:
        """Release all of this process's leases at once."""
        former = self.id
        self._end()
        await self._collection.delete_one({"_id": former})
        await self._collection.delete_many({"holder": former})

    async def _extend(self) -> bool:
        expiry = {"$add": ["$$NOW", int(self._seconds * 1000)]}
        if is_new := self._renewed is None:
            # An attempt whose answer was lost may have made an entry, and that may have ended.
            self.id = PREFIX + secrets.token_hex(8)
        result = await self._collection.update_one(
            {"_id": self.id},
            [{"$set": {"expiresAt": expiry, "isReplica": self.is_replica}}],
            upsert=is_new,
        )
        return is_new or result.matched_count > 0

    def _end(self) -> None:
        self.id, self._renewed = PREFIX + secrets.token_hex(8), None
        self._on_end()


async def has_ended(database: Database, holder: str) -> bool:
    """Once this is true, it stays so."""
    expired = await database[LEASES].find_one_and_delete({"_id": holder, "$expr": HAS_EXPIRED})
    return bool(expired) or await database[LEASES].find_one({"_id": holder}) is None
