"""Ends the transactions that a dead or frozen process left open.

MongoDB would keep them for 60 to 90 seconds, and with them the locks on what they wrote: records,
leases and idempotency keys. One that is ended by mistake is run again by its owner.
"""

import asyncio
from contextlib import suppress

from pymongo.errors import OperationFailure, PyMongoError
from pymongo.read_concern import ReadConcern

from adapters.mongo.client import Database, settled
from adapters.mongo.failures import translated
from entities.base import Document
from entities.errors import Unavailable

IDLE_SECONDS = 10.0


async def abort_abandoned(database: Database) -> None:
    admin = database.client.admin.with_options(read_concern=ReadConcern("local"))
    abandoned = {
        "type": "idleSession",
        "appName": "fleetgraph",
        "transaction.timeInactiveMicros": {"$gt": IDLE_SECONDS * 1_000_000},
    }
    pipeline: list[Document] = [{"$currentOp": {}}, {"$match": abandoned}]
    # A user may see and end its own sessions, but not on every hosted service.
    with suppress(OperationFailure):
        found = await (await settled(admin.aggregate(pipeline))).to_list(None)
        # An empty list would mean all sessions.
        if found:
            await admin.command("killSessions", [{"id": each["lsid"]["id"]} for each in found])


async def keep_aborting_abandoned(database: Database) -> None:
    """A process that only serves the API holds no lease whose end would give it away."""
    while True:
        await asyncio.sleep(IDLE_SECONDS / 2)
        with suppress(Unavailable, PyMongoError), translated():
            await abort_abandoned(database)
