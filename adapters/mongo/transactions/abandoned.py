"""Ends the transactions that a dead or frozen process left open.

MongoDB would keep them for 60 to 90 seconds, and with them the locks on what they wrote: records,
leases and idempotency keys. One that is ended by mistake is run again by its owner.
"""

import asyncio
import time
from contextlib import suppress

from pymongo.errors import PyMongoError
from pymongo.read_concern import ReadConcern

from adapters.mongo.connection.client import Database, settled
from adapters.mongo.failures import translated
from entities.base import Document
from entities.errors import Unavailable
from entities.timing import TIMING

_BETWEEN_STATEMENTS = {
    "type": "idleSession",
    "appName": "fleetgraph",
    "transaction.timeActiveMicros": {"$exists": True},
}

_Gap = tuple[object, int, int]
"""A session, its transaction's number, and the time that its statements have taken so far."""


async def keep_aborting_abandoned(database: Database) -> None:
    """MongoDB reports only the sum of a transaction's gaps, which a busy one runs up too. So a gap
    is timed here, from when it was first seen."""
    admin = database.client.admin.with_options(read_concern=ReadConcern("local"))
    first_seen: dict[_Gap, float] = {}
    while True:
        # A user may see and end its own sessions, but not on every hosted service.
        with suppress(Unavailable, PyMongoError), translated():
            overdue = time.monotonic() - TIMING.abandoned_transaction
            first_seen = {gap: first_seen.get(gap, time.monotonic()) for gap in await _gaps(admin)}
            # An empty list would mean all sessions.
            if sessions := [{"id": gap[0]} for gap, seen in first_seen.items() if seen < overdue]:
                await admin.command("killSessions", sessions)
        await asyncio.sleep(TIMING.abandoned_transaction / 5)


async def _gaps(admin: Database) -> list[_Gap]:
    pipeline: list[Document] = [{"$currentOp": {}}, {"$match": _BETWEEN_STATEMENTS}]
    return [
        (
            each["lsid"]["id"],
            each["transaction"]["parameters"]["txnNumber"],
            each["transaction"]["timeActiveMicros"],
        )
        for each in await (await settled(admin.aggregate(pipeline))).to_list(None)
    ]
