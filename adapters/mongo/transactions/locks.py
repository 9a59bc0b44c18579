"""Locks for transactions, made of write conflicts.

A transaction that depends on a record usually writes to it, so that a concurrent deletion
conflicts. All such transactions then conflict with each other too. A lock has many slots instead:
a shared lock takes one at random, and an exclusive lock takes them all. A slot is a document that
is inserted and deleted again, which leaves nothing behind but the write conflict.
"""

import random
from collections.abc import Iterable
from typing import Any

from pymongo import DeleteMany, InsertOne

from adapters.mongo.failures import translated
from adapters.mongo.store import Store
from entities.base import Document
from entities.records.kind import Kind

LOCKS = "holds"
_SLOTS = 512


async def lock_shared(tx: Store, subject: str) -> None:
    """`tx` and a concurrent `lock_exclusive` of the subject cannot both commit."""
    await _take(tx, subject, [random.randrange(_SLOTS)])


async def lock_exclusive(tx: Store, subject: str) -> None:
    await _take(tx, subject, range(_SLOTS))


async def take_lock(tx: Store, subject: str) -> None:
    """Of the concurrent transactions that call this with one subject, only one commits."""
    await _take(tx, subject, [0])


async def taken_values(
    tx: Store, kind: Kind[Any], account: str, where: Document, path: str
) -> set[str]:
    """Read from the unique index, which the sort selects. `distinct` takes four times as long."""
    stages: list[Document] = [
        {"$sort": {path: 1}},
        {"$group": {"_id": None, "values": {"$push": f"${path}"}}},
    ]
    found = await tx.records(kind, account).aggregate(where, stages)
    return set(found[0]["values"]) if found else set()


async def _take(tx: Store, subject: str, slots: Iterable[int]) -> None:
    assert tx.session
    ids = [f"{subject}/{slot}" for slot in slots]
    writes: list[InsertOne[Document] | DeleteMany] = [InsertOne({"_id": each}) for each in ids]
    with translated():
        await tx.database[LOCKS].bulk_write(
            [*writes, DeleteMany({"_id": {"$in": ids}})], session=tx.session
        )
