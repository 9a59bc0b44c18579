"""Following a reference from one mirrored object to another."""

from typing import Any

from entities.base import Document, value_at
from entities.records.kind import Kind
from resolvers.request.context import Call


async def neighbour(call: Call, kind: Kind[Any], paths: dict[str, str]) -> Document | None:
    """The record in the parent's cluster whose key is held at these paths of the parent."""
    key = {own: value_at(call.parent, parents) for own, parents in paths.items()}
    if not all(key.values()):
        return None
    return await call.context.record(kind, key | {"clusterName": call.parent["clusterName"]})
