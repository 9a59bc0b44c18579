"""Waiting for records, and subscribing to their changes."""

from collections.abc import AsyncIterator

from entities.base import Document
from entities.events.search import SearchEvents
from entities.records.changes import NewEvent, RecordChange, RecordSelector, Wait, WaitResult
from entities.registry import RecordKind
from resolvers.request.arguments import Filters
from resolvers.request.context import Call
from schema.fields import Fields
from schema.unions import as_type, one_of
from services.records import subscriptions, waits

fields = Fields()

AnyRecord = one_of(
    "AnyRecord", "A record of any `RecordKind`.", (kind.descriptor.model for kind in RecordKind)
)


@fields.query("infra_wait", WaitResult | None, arguments=Wait)
async def wait(call: Call, wanted: Wait) -> Document:
    """Answer once a record is ready or gone, has failed for good, or the time is up. A record
    that does not exist is `NOT_FOUND` for `READY`, and has reached `DELETED`."""
    context = call.context
    result = await waits.wait_for(context.backend, context.caller, wanted, context.watch_client)
    return result.document()


@fields.subscription("infra_recordChanges", RecordChange, arguments=RecordSelector)
def record_changes(call: Call, wanted: RecordSelector) -> AsyncIterator[Document]:
    """Creations, updates and deletions of one kind's records, on whichever replica they are made.
    Changes of one record that follow each other closely may come as one."""
    backend, caller = call.backend, call.caller
    return subscriptions.record_changes(backend, caller, wanted, call.selected(at_any_depth=True))


@fields.subscription("infra_newEvents", NewEvent)
def new_events(call: Call, search: Filters[SearchEvents] = None) -> AsyncIterator[Document]:
    """The entries that are added to the timeline from now on, as `infra_listEvents` shows them."""
    return subscriptions.new_events(call.backend, call.caller, search or SearchEvents())


@fields.on(RecordChange, subscriptions.RECORD, AnyRecord | None)
def record(call: Call) -> Document | None:
    """The record as it is when the change is sent; null if it is gone by then."""
    found = call.parent.get(subscriptions.RECORD)
    return found and as_type(call.parent["kind"].descriptor.model, found)
