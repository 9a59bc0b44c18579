"""The timeline and the fleet summary."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from entities.base import Document
from entities.domains.domain import DomainEntry
from entities.events.event import AUDIT, Event
from entities.events.fleet_summary import FleetSummary
from entities.events.search import SearchEvents
from entities.names import Name
from entities.problems.report import Place, UnhealthyRecords
from entities.records.paging import PAGE_LIMIT, CursorPaginationIn
from entities.records.record import NamedRecord
from resolvers.request.arguments import Filters, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.events import timeline
from services.events.fleet_summary import fleet_summary
from services.problems.finding import find_problems

fields = Fields()

_Search = Filters[SearchEvents]
_Pagination = Annotated[
    CursorPaginationIn | None,
    about("Which page; the newest 10 by default. Events are ordered by time, `DESC` by default."),
]


@fields.query("infra_listEvents", connection(Event) | None)
async def list_events(
    call: Call, search: _Search = None, pagination: _Pagination = None
) -> Document:
    """The account's timeline: who changed what, who read a credential, and what reconcilers did.
    Only admins see the events of tokens."""
    request = list_request(call, search, pagination)
    return await timeline.list_events(
        call.store, call.backend.event_retention, call.caller, request
    )


@fields.on(NamedRecord, "events", connection(Event) | None)
@fields.on(DomainEntry, "events", connection(Event) | None)
async def events_of(call: Call, search: _Search = None, pagination: _Pagination = None) -> Document:
    """This record's own timeline."""
    request = timeline.timeline_request(
        call.backend.event_retention, list_request(call, search, pagination)
    )
    page = await call.context.page(AUDIT, request, {"subjectId": call.parent["id"]})
    return timeline.as_events(page)


@fields.query("infra_fleetSummary", FleetSummary | None)
async def summarise(
    call: Call,
    expiring_within_seconds: Annotated[
        int, Field(ge=0), about("How far ahead `expiring` looks; a day by default.")
    ] = 24 * 3600,
    limit: Annotated[
        int,
        Field(ge=1, le=PAGE_LIMIT),
        about("The most `items` of `expiring` and of `unhealthy`: 100 by default, up to 1,000."),
    ] = 100,
) -> Document:
    """Counts, capacity, the clusters about to expire, and everything unhealthy."""
    context, within = call.context, timedelta(seconds=expiring_within_seconds)
    parts = await fleet_summary(context.store, context.caller, call.selected(), within, limit)
    return parts | {"limit": limit}


@fields.on(FleetSummary, "unhealthy", UnhealthyRecords)
async def unhealthy(
    call: Call,
    cluster_name: Annotated[Name | None, about("Only this cluster, and what is in it.")] = None,
    namespace: Annotated[Name | None, about("Only what is in namespaces of this name.")] = None,
) -> Document:
    """Everything that needs attention, and what cannot be seen."""
    place = Place(cluster_name, namespace)
    return await find_problems(call.store, call.caller.scope, place, call.parent["limit"])
