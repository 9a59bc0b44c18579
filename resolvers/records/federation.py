"""What a Federation gateway asks of a subgraph. Like every other field, it needs a token."""

import asyncio
from functools import cache
from typing import Annotated

from pydantic import Field

from entities.access.rules import Action
from entities.base import Document, Model, value_at
from entities.clusters.ids import stored_id
from entities.errors import BadInput, Violation
from entities.records.kind import CLUSTER_NAME, NAME
from entities.registry import RecordKind
from resolvers.request.context import Call
from schema.fields import Fields
from schema.scalars import Representation
from schema.unions import TYPE_NAME, as_type, one_of
from services.records.kinds import shown

MAX_REPRESENTATIONS = 10_000
_KINDS = {kind: kind.descriptor.model for kind in RecordKind if kind.descriptor.is_federated}
_FIELD_SETS = {NAME: "metadata { name }", CLUSTER_NAME: CLUSTER_NAME}
_Entity = one_of("_Entity", "A record that subgraphs can refer to.", _KINDS.values())
_sdl = cache(str)


def _name_key(kind: RecordKind) -> str:
    return " ".join(_FIELD_SETS[path] for path in kind.stored.key)


fields = Fields(keys={_KINDS[kind]: ("id", _name_key(kind)) for kind in _KINDS})


class _Service(Model):
    """This subgraph."""

    sdl: str
    """Its schema, with Federation's directives."""


@fields.query("_service", _Service)
def service(call: Call) -> Document:
    """This subgraph, for a gateway to compose."""
    call.caller.require(Action.READ_CATALOGUES)
    return {"sdl": _sdl(call.info.schema)}


@fields.query("_entities", list[_Entity | None])  # type: ignore[valid-type]
async def entities(
    call: Call,
    representations: Annotated[
        list[Representation],
        Field(max_length=MAX_REPRESENTATIONS, description="Each has `__typename` and one key."),
    ],
) -> list[Document | None]:
    """The records that a gateway refers to, in order; null for those that the account lacks."""
    faults = [
        Violation(f"representations.{index}", fault)
        for index, each in enumerate(representations)
        if (fault := _fault_in(each))
    ]
    BadInput.raise_for(faults)
    found = await asyncio.gather(*(_find(call, each) for each in representations))
    selected = call.selected(at_any_depth=True)
    for kind in _KINDS:
        present = {
            index: record
            for index, record in enumerate(found)
            if record and representations[index][TYPE_NAME] == kind
        }
        visible = await shown(call.backend, call.caller, kind, [*present.values()], selected)
        for index, record in zip(present, visible, strict=True):
            found[index] = as_type(_KINDS[kind], record)
    return found


def _fault_in(representation: Document) -> str | None:
    if representation.get(TYPE_NAME) not in list(_KINDS):
        return f"must have a `{TYPE_NAME}` of {', '.join(_KINDS)}"
    kind = RecordKind(representation[TYPE_NAME])
    paths = ("id",) if "id" in representation else kind.stored.key
    if not all(isinstance(value_at(representation, path), str) for path in paths):
        return f"must have the key `id` or `{_name_key(kind)}`, with strings as values"
    return None


async def _find(call: Call, representation: Document) -> Document | None:
    kind = RecordKind(representation[TYPE_NAME]).stored
    if "id" in representation:
        return await call.context.record_by_id(kind, stored_id(representation["id"]))
    return await call.context.record(kind, kind.key_of(representation))
