"""Decides whether a request can take the fast path, and keeps what requests share on it."""

from cachetools import LRUCache
from graphql import GraphQLSchema, OperationType
from graphql.execution.values import VariableValues

from schema.fast.arguments import DirectResolvers
from schema.fast.executor import FastExecutor
from schema.fast.plans import Plan
from schema.fast.views import rendered_records
from schema.operations import Operation

MOST_FIELDS = 5_000
"""Of one query, with its fragments spread. Planning more would hold up other requests."""
_FIELDS_KEPT = 30_000


class FastPath:
    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema, self._rendered = schema, rendered_records()
        self._resolvers = DirectResolvers(schema)
        self._plans: LRUCache[tuple[object, ...], tuple[Plan, int]] = LRUCache(
            _FIELDS_KEPT, getsizeof=lambda entry: entry[1]
        )

    def executor(self, operation: Operation, context: object) -> FastExecutor | None:
        checked, values = operation.checked, operation.values.coerced
        if (
            checked.fields > MOST_FIELDS
            or operation.definition.operation is not OperationType.QUERY
        ):
            return None
        conditions = {name: values.get(name) for name in checked.conditions}
        # A null condition is an error, whose place depends on the order of execution.
        if None in conditions.values():
            return None
        key = (checked, *conditions.values())
        if (entry := self._plans.get(key)) is None:
            only_conditions = VariableValues({}, conditions)
            plan = Plan(self._schema, checked.document, checked.definition, only_conditions)
            # A plan keeps its whole document, which may hold much more than this operation.
            entry = plan, checked.fields + checked.length // 8
            if entry[1] <= _FIELDS_KEPT // 4:
                self._plans[key] = entry
        return FastExecutor(
            self._schema, entry[0], operation.values, context, self._rendered, self._resolvers
        )
