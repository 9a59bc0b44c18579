"""The fleet at a glance."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from entities.base import Document
from entities.events.fleet_summary import FleetSummary
from entities.records.paging import PAGE_LIMIT
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.events.fleet_summary import fleet_summary

fields = Fields()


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
    return await fleet_summary(context.store, context.caller, call.selected(), within, limit)
