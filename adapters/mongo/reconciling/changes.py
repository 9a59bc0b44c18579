"""The change stream: which records were written, without their contents."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from typing import Any

from bson import Timestamp
from pymongo.errors import OperationFailure

from adapters.mongo.connection.client import Database, settled
from adapters.mongo.failures import translated
from entities.base import Document, value_at
from entities.records.changes import IDENTITY_PATHS, RecordChangeType
from entities.records.kind import CLUSTER_NAME, Kind

_BATCH = 1000
_EMPTY = "nothing"
_CURSOR_LOST = {43, 175, 237}
_HISTORY_LOST = {136, 280, 286}
_TYPES = {
    "insert": RecordChangeType.CREATED,
    "update": RecordChangeType.UPDATED,
    "replace": RecordChangeType.UPDATED,
    "delete": RecordChangeType.DELETED,
}
_UPDATED = "updateDescription.updatedFields"
# Transactions lock a record by raising its revision and nothing else.
_CHANGES_SOMETHING = {
    "$or": [
        {"operationType": {"$ne": "update"}},
        {"updateDescription.removedFields": {"$ne": []}},
        {"$expr": {"$gt": [{"$size": {"$ifNull": [{"$objectToArray": f"${_UPDATED}"}, []]}}, 1]}},
    ]
}
_KEPT = (
    "operationType",
    "ns.coll",
    "documentKey._id",
    f"{_UPDATED}.recordVersion",
    f"{_UPDATED}.{CLUSTER_NAME}",
    f"{_UPDATED}.sealed.keyId",
    *(f"fullDocument.{path}" for path in IDENTITY_PATHS),
)


class HistoryLost(LookupError):
    """The change stream cannot resume, because its position has left the oplog."""


@dataclass(frozen=True)
class Write:
    collection: str
    id: str
    type: RecordChangeType
    is_new_version: bool
    """False for writes of status alone."""
    identity: Document | None
    """The record's `IDENTITY_PATHS`, when it is new or has moved to another cluster."""
    gives_access: bool
    """True when a secret was stored, or one of the kind's `access_flags` was set."""


class ChangeStream:
    """A resumable position in the database's change history. Reading advances it."""

    def __init__(self, database: Database, kinds: Collection[Kind[Any]], start: Timestamp) -> None:
        self._database, self._collections = database, sorted({each.collection for each in kinds})
        self._flags = {path for each in kinds for path in each.access_flags}
        self._position: Document = {"startAtOperationTime": start}

    @classmethod
    async def from_now(cls, database: Database, kinds: Collection[Kind[Any]]) -> "ChangeStream":
        """From what a read sees now. The primary's latest write may have yet to reach a majority,
        and would be missed by both the stream and the read."""
        with translated():
            read = await database.command("find", _EMPTY, readConcern={"level": "majority"})
        latest: Timestamp = read["operationTime"]
        return cls(database, kinds, Timestamp(latest.time, latest.inc + 1))

    async def writes(self) -> AsyncGenerator[Write, None]:
        """After `Unavailable`, or its end, call it again. Any other error loses the position.

        It is a plain cursor because Motor's `watch` goes to a thread for every single event, and
        so falls behind on a busy server.
        """
        wanted = {"ns.coll": {"$in": self._collections}, "operationType": {"$in": list(_TYPES)}}
        kept = [*_KEPT, *(f"{_UPDATED}.{path}" for path in self._flags)]
        pipeline: list[Document] = [
            {"$changeStream": self._position},
            {"$match": wanted},
            {"$match": _CHANGES_SOMETHING},
            {"$project": dict.fromkeys(kept, True)},
        ]
        try:
            with translated():
                opening = self._database.aggregate(pipeline, batchSize=_BATCH)
                async with await settled(opening) as cursor:
                    # Motor logs an error of its own if the first fetch is cancelled.
                    fetch = asyncio.ensure_future(anext(cursor, None))
                    fetch.add_done_callback(lambda done: done.cancelled() or done.exception())
                    if first := await asyncio.shield(fetch):
                        yield await self._passed(first)
                    while cursor.alive:
                        async for event in cursor:
                            yield await self._passed(event)
        except OperationFailure as error:
            if error.code in _HISTORY_LOST:
                raise HistoryLost("The oplog has rolled over.") from error
            if not (
                error.code in _CURSOR_LOST or error.has_error_label("ResumableChangeStreamError")
            ):
                raise
        else:
            raise HistoryLost("The database was dropped.")

    async def _passed(self, event: Document) -> Write:
        collection, key = event["ns"]["coll"], event["documentKey"]
        updated = event.get("updateDescription", {}).get("updatedFields", {})
        identity = event.get("fullDocument")
        if CLUSTER_NAME in updated:
            identity = await self._database[collection].find_one(key, IDENTITY_PATHS)
        self._position = {"resumeAfter": event["_id"]}
        operation = event["operationType"]
        is_new_version = operation != "update" or "recordVersion" in updated
        gives_access = "sealed" in updated or any(value_at(updated, path) for path in self._flags)
        return Write(
            collection, key["_id"], _TYPES[operation], is_new_version, identity, gives_access
        )
