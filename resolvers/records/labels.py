"""Changing some of a record's labels."""

from entities.base import Document
from entities.records.relabelling import LabelResult, Relabelling
from resolvers.request.context import Call
from schema.fields import Fields
from services.records import labels

fields = Fields()


@fields.mutation("infra_labelRecord", LabelResult | None, arguments=Relabelling)
async def label(call: Call, wanted: Relabelling) -> Document:
    """Add and remove labels, and keep the others, even those of a concurrent change. It needs what
    the kind's own update needs."""
    return await labels.relabel(call.backend, call.caller, wanted)
