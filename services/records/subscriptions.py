"""What a subscriber is sent: changes of records, and new entries of the timeline."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from functools import partial
from typing import Annotated

from entities.access.rules import Caller
from entities.base import Document
from entities.events.event import AUDIT
from entities.events.search import SearchEvents
from entities.records.changes import RecordChangeType, RecordSelector, change_of
from entities.records.conditions import In
from entities.records.paging import CursorPaginationIn, CursorPaginationSortDirection
from entities.records.search import Matches, MatchFilterIn, MatchType
from entities.registry import RecordKind
from services.backend import Backend
from services.events import timeline
from services.records.feed import retry_outages
from services.records.feed_topics import BATCH_SIZE, Topic
from services.records.kinds import shown
from services.records.listing import ListRequest

RECORD = "record"
_OLDEST_FIRST = CursorPaginationIn(
    first=BATCH_SIZE, sort_direction=CursorPaginationSortDirection.ASC
)


async def record_changes(
    backend: Backend, caller: Caller, wanted: RecordSelector, selected: Collection[str]
) -> AsyncGenerator[Document, None]:
    """Records are read only if `record` is among the `selected` fields, and as they are by then."""
    kind = wanted.kind
    topic = Topic(kind.stored, caller.scope, tuple(wanted.where().items()))
    async with aclosing(backend.feed.follow(topic)) as batches:
        async for changes in batches:
            if changes is None:
                yield {"type": RecordChangeType.RESYNC, "kind": kind}
                continue
            ids = [each.id for each in changes if each.type is not RecordChangeType.DELETED]
            is_wanted = ids and RECORD in selected
            present = await _records(backend, caller, kind, ids, selected) if is_wanted else {}
            for each in changes:
                change = change_of(kind, each.type, each.id, each.identity)
                yield change | {RECORD: present.get(each.id)}


async def _records(
    backend: Backend, caller: Caller, kind: RecordKind, ids: list[str], selected: Collection[str]
) -> dict[str, Document]:
    stored = backend.store.records(kind.stored, caller.scope)
    read = partial(stored.documents, {"_id": In(ids)})
    found = await backend.feed.shared((kind, caller.scope, *ids), read)
    visible = await retry_outages(partial(shown, backend, caller, kind, found, selected))
    return {each["id"]: each for each in visible}


class _AmongIds(SearchEvents):
    ids: Annotated[MatchFilterIn | None, Matches("_id")] = None


async def new_events(
    backend: Backend, caller: Caller, search: SearchEvents
) -> AsyncGenerator[Document, None]:
    """The new entries that `infra_listEvents` would give this caller for this search."""

    async def among(ids: list[str]) -> list[Document]:
        narrowed = _AmongIds(
            **dict(search), ids=MatchFilterIn(match_type=MatchType.ARRAY, array=ids)
        )
        page = await timeline.list_events(
            backend.store, backend.event_retention, caller, ListRequest(narrowed, _OLDEST_FIRST)
        )
        return [edge["node"] for edge in page["edges"]]

    # Only the database can tell whether a regular expression is valid.
    await among([])
    view = caller.scope, repr(search)
    async with aclosing(backend.feed.follow(Topic(AUDIT, caller.scope, only_new=True))) as batches:
        async for changes in batches:
            if changes is None:
                yield {"type": RecordChangeType.RESYNC}
                continue
            ids = [each.id for each in changes]
            for event in await backend.feed.shared((view, *ids), partial(among, ids)):
                yield {"type": RecordChangeType.CREATED, "event": event}
