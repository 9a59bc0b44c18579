"""The scalars beyond GraphQL's own. Input passes through as it is: models check it."""

from datetime import UTC, datetime
from typing import NewType

import strawberry
from strawberry.types.scalar import ScalarDefinition

from entities.base import Document, Long

Map = NewType("Map", object)
AnyValue = NewType("AnyValue", object)
Representation = NewType("Representation", Document)
"""How a Federation gateway refers to an entity."""


def _rfc3339(moment: datetime) -> str:
    text = moment.isoformat()
    if text[-6:] != "+00:00":
        text = moment.astimezone(UTC).isoformat()
    return text[: 23 if moment.microsecond else 19] + "Z"


SCALARS: dict[object, ScalarDefinition] = {
    datetime: strawberry.scalar(
        name="Date", description="A time in RFC 3339 form, in UTC.", serialize=_rfc3339
    ),
    Long: strawberry.scalar(name="Long", description="A whole number of up to 64 bits."),
    Map: strawberry.scalar(name="Map", description="A JSON object."),
    AnyValue: strawberry.scalar(name="Any", description="Any JSON value."),
}
