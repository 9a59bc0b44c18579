"""Grouped counts. Each kind has a field, with its own choices and its list's filters."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field

from entities.base import Document, Model
from entities.labels import LabelKey
from entities.names import Line
from entities.search.counts import (
    COUNTABLE,
    DEFAULT_GROUPS,
    MAX_GROUP_KEYS,
    MAX_GROUPS,
    Countable,
    GroupedCount,
)
from resolvers.request.arguments import Filters
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.search import counts

fields = Fields()

_Labels = Annotated[
    list[LabelKey] | None,
    Field(max_length=MAX_GROUP_KEYS),
    about(f"Also group by the values of up to {MAX_GROUP_KEYS} labels."),
]
_Limit = Annotated[
    int,
    Field(ge=1, le=MAX_GROUPS),
    about(f"The most groups: {DEFAULT_GROUPS} by default, up to {MAX_GROUPS:,}."),
]


class FleetCounts(Model):
    """The kinds that can be counted."""


@fields.query("infra_count", FleetCounts | None)
def count(call: Call) -> Document:
    """Counts of records across the fleet, grouped by fields or labels."""
    return {"account": call.caller.account}


def _serve(what: Countable) -> None:
    noun = what.kind.stored.noun
    choices: Any = StrEnum(  # type: ignore[misc]
        what.choices_name, {name: name for name in what.fields}
    )
    choices.__doc__ = f"What a count can group each {noun} by."

    @fields.on(FleetCounts, what.name, GroupedCount | None, description=f"Counts each {noun}.")
    async def count_kind(
        call: Call,
        by: Annotated[
            list[choices] | None,
            Field(max_length=MAX_GROUP_KEYS),
            about(f"Group by up to {MAX_GROUP_KEYS} fields together."),
        ] = None,
        by_labels: _Labels = None,
        cluster_name: Annotated[Line | None, about("Leave it out for every cluster.")] = None,
        search: Filters[what.filters] = None,  # type: ignore[name-defined]
        limit: _Limit = DEFAULT_GROUPS,
    ) -> Document:
        request = counts.CountRequest(by or (), by_labels or (), cluster_name, search, limit)
        return await counts.count(call.store, call.caller, what, request)


for each in COUNTABLE:
    _serve(each)
