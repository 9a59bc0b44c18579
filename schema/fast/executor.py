"""The stock executor, with a shortcut for the fields that have no resolver."""

from collections.abc import Awaitable
from typing import Any, cast

from graphql import (
    ExecutionResult,
    GraphQLError,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
    get_named_type,
)
from graphql.execution import default_field_resolver, default_type_resolver
from graphql.execution.collect_fields import FieldDetails, FieldDetailsList
from graphql.execution.values import VariableValues
from graphql.pyutils import AwaitableOrValue, Path
from strawberry.execution import optimized_is_awaitable
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

from entities.base import Document
from schema.fast.arguments import DirectResolvers
from schema.fast.plans import Plan
from schema.fast.views import RenderedRecords, View

_SELF = "executor"


class FastExecutor(StrawberryGraphQLCoreExecutionContext):
    def __init__(
        self,
        schema: GraphQLSchema,
        plan: Plan,
        variables: VariableValues,
        context: object,
        rendered: RenderedRecords,
        resolvers: DirectResolvers,
    ) -> None:
        super().__init__(
            schema,
            plan.fragment_definitions,
            plan.fragments,
            None,
            context,
            plan.operation,
            variables,
            default_field_resolver,
            default_type_resolver,
            default_field_resolver,
            middleware_manager=resolvers,
            is_awaitable=optimized_is_awaitable,
            operation_extensions={_SELF: self},
        )
        self._plan, self._rendered = plan, rendered

    async def run(self) -> ExecutionResult:
        root = self._plan.root
        data: Any = None
        try:
            outcome = self.execute_fields(root, None, None, self._plan.root_fields, None)
            data = await outcome if self.is_awaitable(outcome) else outcome
        except GraphQLError as error:
            self.collected_errors.add(error, None)
        result = ExecutionResult(data, self.collected_errors.errors or None)
        # It refers to itself, which would keep the whole request until a collection. After an
        # error, other fields may still be at work with it.
        if not result.errors:
            vars(self).clear()
        return result

    def collect_and_execute_subfields(
        self,
        return_type: GraphQLObjectType,
        field_details_list: FieldDetailsList,
        path: Path,
        result: Any,
        position_context: Any,
    ) -> AwaitableOrValue[Document]:
        shape = self._plan.shape(return_type, field_details_list)
        try:
            response: Document = shape.copy_from(result)
        except Exception:
            response = {}
        rest = shape.resolved if response else shape.fields
        if not rest:
            return response
        resolved = self.execute_fields(return_type, result, path, rest, None)
        if self.is_awaitable(resolved):
            return _merged(response, resolved)
        return response | cast(Document, resolved)


def view_of_nodes(info: GraphQLResolveInfo[Any], audience: str) -> View | None:
    """For the resolver of a connection. None when its records must be read whole."""
    executor = (getattr(info, "operation_extensions", None) or {}).get(_SELF)
    if not isinstance(executor, FastExecutor):
        return None
    type_ = cast(GraphQLObjectType, get_named_type(info.return_type))
    details = [FieldDetails(node, None) for node in info.field_nodes]
    rendering = executor._plan.rendering(type_, details)
    return View(rendering, executor._rendered, audience) if rendering else None


async def _merged(response: Document, resolved: Awaitable[Document]) -> Document:
    return response | await resolved
