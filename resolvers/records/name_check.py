"""Checking a name before using it."""

from typing import Annotated

from entities.base import Document
from entities.names import Line
from entities.records.descriptor import CheckNameAvailabilityOutput, ResType
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.records.name_check import check_name

fields = Fields()


@fields.query("infra_checkNameAvailability", CheckNameAvailabilityOutput)
async def check_name_availability(
    call: Call,
    res_type: Annotated[ResType, about("What the name is for.")],
    name: Annotated[str, about("Any text.")],
    cluster_name: Annotated[Line | None, about("For kinds that are named per cluster.")] = None,
) -> Document:
    """Whether a name is valid and free, with suggestions if it is not."""
    return await check_name(call.store, call.caller, res_type, name, cluster_name)
