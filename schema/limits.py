"""Refuses queries that would cost too much, before they are validated or run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLInputObjectType,
    GraphQLNamedType,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionNode,
    SelectionSetNode,
    get_named_type,
    value_from_ast_untyped,
)

from entities.base import Document
from entities.errors import LimitExceeded
from entities.records.paging import PAGE_LIMIT, page_size
from schema.connections import CONNECTION_SUFFIX
from schema.plain_paging import ITS_OTHER_NAME, PAGINATION
from schema.query_limits import QueryLimits as QueryLimits
from schema.selections import fragments_of

_PAGING_ARGUMENTS = (PAGINATION, ITS_OTHER_NAME, "first", "last")
# Introspection's lists take no page size. These stand in for their lengths.
_INTROSPECTION_SIZES = {"types": 200, "fields": 20, "inputFields": 5, "args": 2}
_SDL_COST = 10_000
_ENTITIES, _WAIT = "_entities", "infra_wait"
_LIVE_READS = ("infra_getPodLogs", "infra_getLiveManifest", "infra_draftHelmAdoption")
MAX_WAITS = 25
MAX_LIVE_READS = 10
MAX_INPUT_OBJECTS = 10_000
"""Each is coerced and converted, on the event loop, before any list's own limit applies."""


@dataclass(frozen=True)
class Size:
    depth: int = 0
    aliases: int = 0
    cost: int = 0
    waits: int = 0
    live_reads: int = 0


class Meter:
    """Measures a document that may still be invalid. Each fragment is walked once, however often
    it is spread, so that the measuring is cheap even when the query is not."""

    def __init__(
        self, schema: GraphQLSchema, document: DocumentNode, size_of: Callable[[FieldNode], int]
    ) -> None:
        self._schema, self._size_of = schema, size_of
        self._fragments = fragments_of(document)
        self._measured: dict[str, Size] = {}

    def operation(self, operation: OperationDefinitionNode) -> Size:
        return self._set(operation.selection_set, self._schema.get_root_type(operation.operation))

    def _set(self, nodes: SelectionSetNode | None, parent: GraphQLNamedType | None) -> Size:
        sizes = [self._one(node, parent) for node in (nodes.selections if nodes else ())]
        return Size(
            depth=max((size.depth for size in sizes), default=0),
            aliases=sum(size.aliases for size in sizes),
            cost=sum(size.cost for size in sizes),
            waits=sum(size.waits for size in sizes),
            live_reads=sum(size.live_reads for size in sizes),
        )

    def _one(self, node: SelectionNode, parent: GraphQLNamedType | None) -> Size:
        if isinstance(node, FieldNode):
            return self._field(node, parent)
        if isinstance(node, InlineFragmentNode):
            named = node.type_condition and self._schema.get_type(node.type_condition.name.value)
            return self._set(node.selection_set, named or parent)
        assert isinstance(node, FragmentSpreadNode)
        name = node.name.value
        if name not in self._measured:
            # Ends a cycle, which validation then reports.
            self._measured[name] = Size()
            if fragment := self._fragments.get(name):
                named = self._schema.get_type(fragment.type_condition.name.value)
                self._measured[name] = self._set(fragment.selection_set, named)
        return self._measured[name]

    def _field(self, node: FieldNode, parent: GraphQLNamedType | None) -> Size:
        field = self._definition(parent, node.name.value)
        named = get_named_type(field.type) if field else None
        inner, times = self._set(node.selection_set, named), 1
        if node.name.value == _ENTITIES or (named and named.name.endswith(CONNECTION_SUFFIX)):
            times = max(1, self._size_of(node))
        elif parent and parent.name.startswith("__"):
            times = _INTROSPECTION_SIZES.get(node.name.value, 1)
        own = _SDL_COST if node.name.value == "sdl" else 1
        return Size(
            depth=inner.depth + 1,
            aliases=inner.aliases + bool(node.alias),
            cost=own + times * inner.cost,
            waits=node.name.value == _WAIT,
            live_reads=node.name.value in _LIVE_READS,
        )

    def _definition(self, parent: GraphQLNamedType | None, name: str) -> GraphQLField | None:
        if parent is None or not hasattr(parent, "fields"):
            return None
        return self._schema.get_field(parent, name)  # type: ignore[arg-type]


def requested_size(node: FieldNode, variables: Document) -> int:
    if node.name.value == _ENTITIES:
        wanted = value_from_ast_untyped(next(iter(node.arguments or ())).value, variables)
        return len(wanted) if isinstance(wanted, list) else 1
    given = {
        name: value_from_ast_untyped(argument.value, variables)
        for argument in node.arguments or ()
        if (name := argument.name.value) in _PAGING_ARGUMENTS
    }
    plain = _counts(given)
    nested = [_counts(each) for each in given.values() if isinstance(each, dict)]
    return max((page_size(each | plain) for each in nested), default=page_size(plain or None))


def _counts(arguments: Document) -> Document:
    return {key: n for key, n in arguments.items() if isinstance(n, int)}


def limit_input_objects(types: Mapping[str, GraphQLInputObjectType], variables: Document) -> None:
    """The variables are as they were sent, and may not fit their types."""
    pending, count = [(type_, variables.get(name)) for name, type_ in types.items()], 0
    while pending:
        type_, value = pending.pop()
        if isinstance(value, list):
            pending += [(type_, each) for each in value]
        elif isinstance(value, dict):
            if (count := count + 1) > MAX_INPUT_OBJECTS:
                raise LimitExceeded(
                    f"The variables hold more than {MAX_INPUT_OBJECTS:,} input objects. "
                    "Split the request."
                )
            for name, each in value.items():
                if isinstance(each, dict | list) and (field := type_.fields.get(name)):
                    inner = get_named_type(field.type)
                    if isinstance(inner, GraphQLInputObjectType):
                        pending.append((inner, each))


def enforce(limits: QueryLimits, size: Size) -> None:
    if size.depth > limits.depth:
        raise LimitExceeded(
            f"The query nests {size.depth} fields deep, and the limit is {limits.depth} "
            "(FLEETGRAPH_MAX_QUERY_DEPTH). Split it into several requests."
        )
    if size.aliases > limits.aliases:
        raise LimitExceeded(
            f"The query has more than {limits.aliases} aliases (FLEETGRAPH_MAX_QUERY_ALIASES). "
            "Use a list with an `array` filter, or several requests."
        )
    if size.waits > MAX_WAITS:
        raise LimitExceeded(
            f"The query has more than {MAX_WAITS} waits. Split it, or subscribe to the changes."
        )
    if size.live_reads > MAX_LIVE_READS:
        raise LimitExceeded(
            f"The query asks for more than {MAX_LIVE_READS} logs and live manifests. Split it."
        )
    if size.cost > limits.cost:
        raise LimitExceeded(
            f"The query could return more than {limits.cost} fields (FLEETGRAPH_MAX_QUERY_COST). "
            f"Nested page sizes multiply, and a page without a count is {PAGE_LIMIT}: "
            "ask for smaller pages."
        )
