"""Takes a request from query text to response: parse, measure, validate, admit, run."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

import strawberry
from cachetools import LRUCache
from graphql import (
    DocumentNode,
    ExecutionResult,
    GraphQLError,
    OperationDefinitionNode,
    get_operation_ast,
    get_variable_values,
    parse,
    validate,
)
from graphql.validation.rules import overlapping_fields_can_be_merged
from strawberry.extensions import SchemaExtension

from adapters.telemetry.served import note_operation
from entities.access.accounts import NO_TOKEN
from entities.base import Document
from entities.errors import BadInput, LimitExceeded, Unauthenticated
from schema.errors import field_error, request_error
from schema.fast.path import FastPath
from schema.limits import Meter, QueryLimits, Size, enforce, limit_input_objects
from schema.operations import CheckedOperation, Operation
from schema.selections import fragments_of, selected_names

_CHARACTERS_KEPT = 2**18
"""Of all cached queries. Once parsed, a character can take 200 bytes."""
_CHARACTERS_AROUND_A_QUERY = 100
_LONG_QUERY = 16 * 1024

# Checking repeated fields is quadratic, and the library's own budget for it lasts seconds.
overlapping_fields_can_be_merged.MAX_COMPLEXITY_BUDGET = 100_000


class InvalidRequest(Exception):
    """The request cannot start, so its response has errors and no data."""

    def __init__(self, errors: list[GraphQLError]) -> None:
        self.entries = [request_error(error) for error in errors]


class Prepared(SchemaExtension):
    """Hands Strawberry the document that `Executor.prepare` has already checked."""

    def on_operation(self) -> Iterator[None]:
        context = self.execution_context
        if document := (context.operation_extensions or {}).get("document"):
            context.graphql_document, context.validation_rules = document, ()
        yield


class Executor:
    def __init__(
        self, schema: strawberry.Schema, limits: QueryLimits, *, fast: bool = True
    ) -> None:
        self._schema, self._core, self._limits = schema, schema._schema, limits
        self._valid: LRUCache[tuple[str, str | None], CheckedOperation] = LRUCache(
            _CHARACTERS_KEPT, getsizeof=lambda each: each.length + _CHARACTERS_AROUND_A_QUERY
        )
        self._fast = FastPath(self._core) if fast else None

    async def prepare(
        self, query: str, operation_name: str | None, variables: Document, *, anonymous: bool
    ) -> Operation:
        """Raises `InvalidRequest` or an `ApiError`."""
        try:
            checked = await self._operation(query, operation_name, anonymous=anonymous)
            note_operation(checked.definition.operation.value, checked.root_fields)
            limit_input_objects(checked.object_variables, variables)
            values = get_variable_values(
                self._core, checked.definition.variable_definitions or (), variables, max_errors=50
            )
            if isinstance(values, list):
                raise InvalidRequest(values)
            checked.admit(self._limits, values.coerced)
        except RecursionError:
            raise self._too_deep() from None
        return Operation(query, checked, variables, values)

    async def run(self, operation: Operation, context: object, request_id: str) -> Document:
        if operation.is_subscription:
            raise BadInput.at(
                "", "Subscribe over a WebSocket to this address, with `graphql-transport-ws`."
            )
        if executor := self._fast and self._fast.executor(operation, context):
            return _response(await executor.run(), request_id)
        return _response(await self._schema.execute(**_arguments(operation, context)), request_id)

    async def subscribe(
        self, operation: Operation, context: object, request_id: str
    ) -> AsyncGenerator[Document, None]:
        """A response for each event. What ends the subscription early is raised."""
        results = await self._schema.subscribe(**_arguments(operation, context))
        async with aclosing(results):
            async for result in results:
                if result.data is None and result.errors:
                    raise result.errors[0].original_error or InvalidRequest(result.errors)
                yield _response(result, request_id)

    async def _operation(
        self, query: str, name: str | None, *, anonymous: bool
    ) -> CheckedOperation:
        if anonymous and len(query) > _LONG_QUERY:
            raise Unauthenticated(NO_TOKEN)
        if checked := self._valid.get((query, name)):
            if anonymous:
                self._require_introspection(checked.document)
            return checked
        checked = await asyncio.to_thread(self._checked, query, name, anonymous=anonymous)
        if len(query) <= _LONG_QUERY:
            self._valid[query, name] = checked
        return checked

    def _checked(self, query: str, name: str | None, *, anonymous: bool) -> CheckedOperation:
        """Validation is the costly step, so whatever can be refused before it is."""
        document = self._parse(query)
        if anonymous:
            self._require_introspection(document)
        for _, size in self._smallest_sizes(document):
            enforce(self._limits, size)
        if errors := validate(self._core, document):
            if errors[-1].message == "Validation aborted.":
                raise LimitExceeded(
                    "The query repeats fields or nests fragments too much to be checked. "
                    "Select each field once."
                )
            raise InvalidRequest(errors)
        return CheckedOperation(self._core, document, _chosen_operation(document, name), len(query))

    def _require_introspection(self, document: DocumentNode) -> None:
        """GraphiQL reads the schema before it has a token. Aliases would only multiply that."""
        for definition, size in self._smallest_sizes(document):
            names = selected_names([definition.selection_set], fragments_of(document))
            if size.aliases or not all(name.startswith("__") for name in names):
                raise Unauthenticated(NO_TOKEN)

    def _smallest_sizes(self, document: DocumentNode) -> list[tuple[OperationDefinitionNode, Size]]:
        meter = Meter(self._core, document, lambda _: 1)
        return [
            (each, meter.operation(each))
            for each in document.definitions
            if isinstance(each, OperationDefinitionNode)
        ]

    def _parse(self, query: str) -> DocumentNode:
        most = self._limits.tokens
        try:
            return parse(query, max_lexical_tokens=most, max_comments=most)
        except GraphQLError as error:
            if "more than" in error.message and "Parsing aborted" in error.message:
                raise LimitExceeded(
                    f"The query has more than {most} tokens (FLEETGRAPH_MAX_QUERY_TOKENS). "
                    "Pass large values as variables, or split it."
                ) from None
            if "nested too deeply" in error.message:
                raise self._too_deep() from None
            raise InvalidRequest([error]) from None

    def _too_deep(self) -> LimitExceeded:
        return LimitExceeded(
            f"The request nests too deeply; a query may be {self._limits.depth} fields deep "
            "(FLEETGRAPH_MAX_QUERY_DEPTH)."
        )


def _arguments(operation: Operation, context: object) -> Document:
    name = operation.definition.name
    return {
        "query": operation.query,
        "variable_values": operation.variables,
        "context_value": context,
        "operation_name": name.value if name else None,
        "operation_extensions": {"document": operation.checked.document},
    }


def _response(
    result: ExecutionResult | strawberry.types.ExecutionResult, request_id: str
) -> Document:
    if not result.errors:
        return {"data": result.data}
    return {"data": result.data, "errors": [field_error(e, request_id) for e in result.errors]}


def _chosen_operation(document: DocumentNode, name: str | None) -> OperationDefinitionNode:
    definition = get_operation_ast(document, name or None)
    if definition is None:
        raise BadInput.at("operationName", "must name one of the query's operations")
    return definition
