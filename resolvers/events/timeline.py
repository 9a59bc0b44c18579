"""The timeline."""

from typing import Annotated

from entities.base import Document
from entities.domains.domain import DomainEntry
from entities.events.event import AUDIT, Event
from entities.events.search import SearchEvents
from entities.records.paging import CursorPaginationIn
from entities.records.record import NamedRecord
from resolvers.request.arguments import FILTERS, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.events import timeline

fields = Fields()

_Search = Annotated[SearchEvents | None, FILTERS]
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
    return await timeline.list_events(call.context.backend, call.context.caller, request)


@fields.on(NamedRecord, "events", connection(Event) | None)
@fields.on(DomainEntry, "events", connection(Event) | None)
async def events_of(call: Call, search: _Search = None, pagination: _Pagination = None) -> Document:
    """This record's own timeline."""
    request = timeline.timeline_request(
        call.context.backend, list_request(call, search, pagination)
    )
    page = await call.context.page(AUDIT, request, {"subjectId": call.parent["id"]})
    return timeline.as_events(page)
