"""The custom scalars, and responses as JSON. Input passes through as it is: models check it."""

from datetime import UTC, datetime
from functools import partial
from typing import NewType

import orjson
import strawberry
from strawberry.types.scalar import ScalarDefinition

from entities.base import Document, Long

Map = NewType("Map", object)
AnyValue = NewType("AnyValue", object)
Representation = NewType("Representation", Document)
"""How a Federation gateway refers to an entity."""
# Records that are read for a view have times without a zone, which decode faster.
encoded = partial(orjson.dumps, option=orjson.OPT_UTC_Z | orjson.OPT_NAIVE_UTC)


def _rfc3339(moment: datetime) -> str:
    """A time without a zone is in UTC. orjson is faster than `isoformat`."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC)
    return orjson.dumps(moment).decode()[1 : 24 if moment.microsecond else 20] + "Z"


SCALARS: dict[object, ScalarDefinition] = {
    datetime: strawberry.scalar(
        name="Date", description="A time in RFC 3339 form, in UTC.", serialize=_rfc3339
    ),
    Long: strawberry.scalar(name="Long", description="A whole number of up to 64 bits."),
    Map: strawberry.scalar(name="Map", description="A JSON object."),
    AnyValue: strawberry.scalar(name="Any", description="Any JSON value."),
}
