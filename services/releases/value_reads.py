"""The timeline's record of who has read a release's values."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.rules import Caller
from entities.base import Document, now
from entities.events.entries import entry_about
from entities.events.event import AUDIT, AuditAction
from entities.records.conditions import Above, In
from entities.records.kind import Kind
from entities.releases.release import RELEASES

REPEATED_AFTER = timedelta(hours=1)
"""Within it, one reader's reads of one version of a release leave a single event."""


async def audit_value_reads(
    store: Store, caller: Caller, releases: Sequence[Document], kind: Kind[Any] = RELEASES
) -> None:
    """Before the values are shown. A repeated read costs one query, and writes nothing."""

    async def write(tx: Store) -> None:
        await take_lock(tx, f"value-reads/{caller.account}/{caller.author.user_id}")
        entries = [
            entry_about(
                kind, each, caller.author, AuditAction.READ_VALUES, request_id=caller.request_id
            )
            for each in await _unrecorded(tx, caller, releases)
        ]
        await tx.records(AUDIT, caller.whole_account).replace(entries)

    if await _unrecorded(store, caller, releases):
        await store.transaction(write)


async def _unrecorded(store: Store, caller: Caller, releases: Sequence[Document]) -> list[Document]:
    if not releases:
        return []
    unrecorded = {(each["id"], each["recordVersion"]): each for each in releases}
    recent = {
        "subjectId": In([each["id"] for each in releases]),
        "action": AuditAction.READ_VALUES,
        "createdBy.userId": caller.author.user_id,
        "creationTime": Above(now() - REPEATED_AFTER),
    }
    events = store.records(AUDIT, caller.whole_account)
    for each in await events.documents(recent, ["subjectId", "subjectVersion"]):
        unrecorded.pop((each["subjectId"], each["subjectVersion"]), None)
    return list(unrecorded.values())
