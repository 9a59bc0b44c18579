"""Reading the timeline, and hiding a removed cluster's part of it from guests."""

from dataclasses import replace
from datetime import datetime, timedelta

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document, now
from entities.events.event import AUDIT, OF_REMOVED_CLUSTER, as_event
from entities.events.search import SearchEvents
from entities.records.conditions import AtMost
from entities.records.paging import (
    DEFAULT_PAGE_SIZE,
    CursorPaginationIn,
    CursorPaginationSortDirection,
)
from services.records import listing
from services.records.listing import ListRequest


async def list_events(
    store: Store, event_retention: timedelta, caller: Caller, request: ListRequest
) -> Document:
    request = timeline_request(event_retention, request)
    return as_events(await listing.page(store, caller, AUDIT, request))


def timeline_request(event_retention: timedelta, request: ListRequest) -> ListRequest:
    """Newest first by default, and without events that are past their retention."""
    search = request.search if isinstance(request.search, SearchEvents) else SearchEvents()
    # Rounded to minutes, so that the requests of one query are equal and can be batched.
    oldest = now().replace(second=0, microsecond=0) - event_retention
    search = search.model_copy(update={"since": max(search.since or oldest, oldest)})
    return replace(request, search=search, pagination=newest_first(request.pagination))


def newest_first(pagination: CursorPaginationIn | None) -> CursorPaginationIn:
    """Unless the caller chose a direction."""
    pagination = pagination or CursorPaginationIn(first=DEFAULT_PAGE_SIZE)
    if "sort_direction" in pagination.model_fields_set:
        return pagination
    return pagination.model_copy(update={"sort_direction": CursorPaginationSortDirection.DESC})


async def hide_from_guests(
    store: Store, account: str, removed_cluster: str, until: datetime | None = None
) -> None:
    """Events name their cluster, and a later one may take the name."""
    where: Document = {"clusterName": removed_cluster, OF_REMOVED_CLUSTER: None}
    if until:
        where["creationTime"] = AtMost(until)
    await store.records(AUDIT, account).set_all(where, {OF_REMOVED_CLUSTER: True})


def as_events(page: Document) -> Document:
    return page | {"edges": [edge | {"node": as_event(edge["node"])} for edge in page["edges"]]}
