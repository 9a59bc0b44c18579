"""Leases keep two replicas off one record.

A holder that was frozen past its lease may not know it yet, so each of its writes goes through
`Lease.fenced`: a transaction that also writes the lease, and fails once the token has changed.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

from pymongo.errors import DuplicateKeyError, PyMongoError

from adapters.mongo.failures import Contended, translated
from adapters.mongo.reconciling.lease_holders import HAS_EXPIRED, PREFIX, Holder, has_ended
from adapters.mongo.reconciling.lease_holders import LEASES as LEASES
from adapters.mongo.store import Store
from entities.base import Document
from entities.errors import Unavailable
from entities.records.kind import Kind
from entities.timing import TIMING

T = TypeVar("T")

_NOBODY = ""
_SURVEYED: Document = {"holder": True, "token": True, "isReplica": True, "expired": HAS_EXPIRED}


class LeaseLost(Exception):
    """The lease was lost, so another replica may be working on the record."""


def lease_key(kind: Kind[Any], record_id: str) -> str:
    return f"{kind.collection}/{record_id}"


class Lease:
    def __init__(self, store: Store, key: str, token: str) -> None:
        self._store, self.key, self.token = store, key, token
        self.lost = asyncio.Event()
        # Concurrent writers under one lease would only conflict on its document.
        self._lock = asyncio.Lock()
        self._writers = 0

    @property
    def is_in_use(self) -> bool:
        return self._writers > 0

    async def fenced(self, change: Callable[[Store], Awaitable[T]]) -> T:
        async def guarded(tx: Store) -> T:
            held = await tx.database[LEASES].update_one(
                {"_id": self.key, "token": self.token}, {"$inc": {"writes": 1}}, session=tx.session
            )
            if not held.matched_count:
                self.lost.set()
                raise LeaseLost(self.key)
            return await change(tx)

        self._writers += 1
        try:
            async with self._lock:
                return await self._store.transaction(guarded)
        finally:
            self._writers -= 1

    @staticmethod
    async def fenced_together(
        leases: Sequence["Lease"], change: Callable[[Store], Awaitable[bool]]
    ) -> bool:
        """One transaction under many leases. Their other writes wait for it, so it is tried only
        once. It changes nothing if it conflicts, a lease is lost, or `change` returns False."""
        keys, tokens = [each.key for each in leases], [each.token for each in leases]
        ours = {"_id": {"$in": keys}, "token": {"$in": tokens}}

        async def guarded(tx: Store) -> bool:
            with suppress(Contended), translated():
                held = await tx.database[LEASES].update_many(
                    ours, {"$inc": {"writes": 1}}, session=tx.session
                )
                if held.matched_count == len(leases) and await change(tx):
                    return True
            tx.discard()
            return False

        async with AsyncExitStack() as locks:
            # Lock in a fixed order, to avoid a deadlock.
            for lease in sorted(leases, key=lambda each: each.key):
                await locks.enter_async_context(lease._lock)
            return await leases[0]._store.transaction(guarded)


class Leases:
    """The leases of one process, and what it last saw of the others'."""

    def __init__(self, store: Store, seconds: float | None = None) -> None:
        self.seconds = TIMING.lease if seconds is None else seconds
        self._store, self._collection = store, store.database[LEASES]
        self._holder = Holder(store.database, self.seconds, self._lose_all)
        self._held: dict[str, Lease] = {}
        self._asked_for: set[str] = set()
        self._ended_holders = {_NOBODY}
        self.replicas = 1
        """The number of live replicas, including this one."""
        self.held_elsewhere: set[str] = set()

    async def join(self) -> None:
        """Register this process as a replica."""
        self._holder.is_replica = True
        with translated():
            await self._holder.renew()
            await self._survey()

    async def acquire(self, key: str) -> Lease | None:
        token = secrets.token_hex(8)
        self._asked_for.add(token)
        try:
            with translated():
                await self._holder.renew(if_older_than=self.seconds / 2)
                holder = self._holder.id
                is_taken = await self._take({"_id": key, "holder": holder, "token": token})
                if not is_taken or holder != self._holder.id:
                    return None
        finally:
            self._asked_for.remove(token)
        self._held[key] = lease = Lease(self._store, key, token)
        return lease

    async def release(self, lease: Lease) -> None:
        self._held.pop(lease.key, None)
        with suppress(Unavailable), translated():
            await self._collection.delete_one({"_id": lease.key, "token": lease.token})

    async def release_all(self) -> None:
        with suppress(Unavailable), translated():
            await self._holder.leave()

    async def clear(self) -> None:
        """Free every lease. Only for a process that knows it is the database's one server."""
        with translated():
            await self._collection.delete_many({})

    async def keep_renewing(self, after_survey: Callable[[], None] = lambda: None) -> None:
        """Also keeps `replicas` and `held_elsewhere` current, and notices lost leases."""

        async def keep_surveying() -> None:
            while True:
                await asyncio.sleep(self.seconds / 4)
                with suppress(Unavailable, PyMongoError), translated():
                    await self._survey()
                    after_survey()

        # A survey may have to wait for a lock, and must not hold up a renewal.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(keep_surveying())
            tasks.create_task(self._keep_alive())

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(self.seconds / 4)
            # Others take over whether the renewal fails or hangs.
            expiry = asyncio.get_running_loop().call_later(
                self._holder.seconds_left(), self._lose_all
            )
            try:
                await self._until_renewed()
            finally:
                expiry.cancel()

    async def _until_renewed(self) -> None:
        while True:
            with suppress(Unavailable, PyMongoError), translated():
                return await self._holder.renew()
            await asyncio.sleep(self.seconds / 15)

    async def _take(self, wanted: Document) -> bool:
        with suppress(DuplicateKeyError):
            await self._collection.insert_one(wanted)
            return True
        if (found := await self._collection.find_one({"_id": wanted["_id"]})) is None:
            return False
        # The lease is already ours if the reply to an earlier attempt was lost.
        if found["holder"] != wanted["holder"] and not await self._has_ended(found["holder"]):
            return False
        as_found = {"_id": found["_id"], "token": found["token"]}
        return (await self._collection.replace_one(as_found, wanted)).matched_count > 0

    async def _has_ended(self, holder: str) -> bool:
        if holder not in self._ended_holders and await has_ended(self._store.database, holder):
            self._ended_holders.add(holder)
        return holder in self._ended_holders

    async def _survey(self) -> None:
        believed, own_id = list(self._held.values()), self._holder.id
        found = await self._collection.find({}, _SURVEYED, batch_size=10_000).to_list(None)
        others = {
            each["_id"]: each["isReplica"]
            for each in found
            if each["_id"].startswith(PREFIX) and each["_id"] != own_id
            if not (each["expired"] and await self._has_ended(each["_id"]))
        }
        self.replicas = 1 + sum(others.values())
        self.held_elsewhere = {each["_id"] for each in found if each.get("holder") in others}
        ours = {each["token"] for each in found if each.get("holder") == own_id}
        for lease in believed:
            if lease.token not in ours:
                lease.lost.set()
                if self._held.get(lease.key) is lease:
                    del self._held[lease.key]
        # A release that failed, or an attempt that was given up, would otherwise never expire.
        if strays := ours - self._asked_for - {each.token for each in self._held.values()}:
            await self._collection.delete_many({"holder": own_id, "token": {"$in": list(strays)}})

    def _lose_all(self) -> None:
        while self._held:
            self._held.popitem()[1].lost.set()


async def revoke(tx: Store, key: str) -> None:
    """Call it in a transaction. After the commit, the current holder's writes fail."""
    with translated():
        await tx.database[LEASES].update_one(
            {"_id": key},
            [{"$set": {"holder": _NOBODY, "token": secrets.token_hex(8), "expiresAt": "$$NOW"}}],
            upsert=True,
            session=tx.session,
        )


async def has_live_replica(store: Store) -> bool:
    """Whether any process runs reconcilers."""
    live = {"isReplica": True, "$expr": {"$not": HAS_EXPIRED}}
    with translated():
        return await store.database[LEASES].find_one(live) is not None


async def revoke_replicas(store: Store) -> None:
    """Takes every lease from the processes that run reconcilers."""
    leases = store.database[LEASES]
    with translated():
        replicas = await leases.distinct("_id", {"isReplica": True})
        await leases.delete_many({"holder": {"$in": replicas}})
