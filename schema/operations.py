"""A valid operation, what is known of it whatever its variables, and one request to run it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from cachetools import LRUCache
from graphql import (
    DocumentNode,
    FieldNode,
    GraphQLInputObjectType,
    GraphQLSchema,
    OperationDefinitionNode,
    OperationType,
    get_named_type,
    type_from_ast,
)
from graphql.execution.values import VariableValues

from entities.base import Document
from schema.limits import Meter, QueryLimits, enforce, requested_size
from schema.selections import condition_variables, fragments_of, selected_names

_ADMITTED_SIZES = 8


class CheckedOperation:
    def __init__(
        self,
        schema: GraphQLSchema,
        document: DocumentNode,
        definition: OperationDefinitionNode,
        length: int,
    ) -> None:
        self._schema, self.document, self.definition = schema, document, definition
        self.length = length
        """Of the whole document's text."""
        self._sized: list[FieldNode] = []
        self._admitted: LRUCache[tuple[int, ...], Any] = LRUCache(_ADMITTED_SIZES)
        self.fields = Meter(schema, document, self._note_sized).operation(definition).cost
        """About how many fields it selects, were each page to hold one record."""
        self.conditions = condition_variables(definition.selection_set, fragments_of(document))
        roots = selected_names([definition.selection_set], fragments_of(document))
        self.root_fields = tuple(sorted(set(roots)))
        self.object_variables = {
            each.variable.name.value: type_
            for each in definition.variable_definitions or ()
            if isinstance(
                type_ := get_named_type(type_from_ast(schema, each.type)), GraphQLInputObjectType
            )
        }

    def admit(self, limits: QueryLimits, variables: Document) -> None:
        """Variables change an operation's cost only through its page sizes."""
        sizes = tuple([requested_size(node, variables) for node in self._sized])
        if sizes not in self._admitted:
            size_of = partial(requested_size, variables=variables)
            enforce(limits, Meter(self._schema, self.document, size_of).operation(self.definition))
            self._admitted[sizes] = True

    def _note_sized(self, node: FieldNode) -> int:
        self._sized.append(node)
        return 1


@dataclass(frozen=True)
class Operation:
    query: str
    checked: CheckedOperation
    variables: Document
    """As they were sent."""
    values: VariableValues

    @property
    def definition(self) -> OperationDefinitionNode:
        return self.checked.definition

    @property
    def is_subscription(self) -> bool:
        return self.definition.operation is OperationType.SUBSCRIPTION
