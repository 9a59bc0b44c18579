"""The shapes of one operation, which all requests with the same `@skip` and `@include` share."""

from typing import Any, cast

from graphql import (
    DocumentNode,
    GraphQLObjectType,
    GraphQLSchema,
    OperationDefinitionNode,
    get_named_type,
    is_abstract_type,
)
from graphql.execution.collect_fields import (
    FieldDetailsList,
    FragmentDetails,
    collect_fields,
    collect_subfields,
)
from graphql.execution.values import VariableValues
from strawberry.resolvers import is_default_resolver

from schema.fast.shapes import Shape
from schema.fast.views import Rendering
from schema.selections import fragments_of
from schema.unions import TYPE_NAME


class Plan:
    def __init__(
        self,
        schema: GraphQLSchema,
        document: DocumentNode,
        operation: OperationDefinitionNode,
        conditions: VariableValues,
    ) -> None:
        """`conditions` holds only the variables of directives: a plan keeps no caller's input."""
        self._schema, self._conditions, self.operation = schema, conditions, operation
        self.fragment_definitions = fragments_of(document)
        self.fragments = {
            name: FragmentDetails(each) for name, each in self.fragment_definitions.items()
        }
        assert schema.query_type
        self.root = schema.query_type
        collected = collect_fields(schema, self.fragments, conditions, self.root, operation)
        self.root_fields = collected.grouped_field_set
        self._shapes: dict[tuple[object, ...], Shape] = {}
        self._renderings: dict[Shape, Rendering | None] = {}

    def shape(self, type_: GraphQLObjectType, details: FieldDetailsList) -> Shape:
        # The plan keeps the nodes alive, so their ids stay theirs.
        key = (type_, *[id(each.node) for each in details])
        if (shape := self._shapes.get(key)) is None:
            shape = self._shapes[key] = self._work_out(type_, details)
        return shape

    def rendering(self, type_: GraphQLObjectType, details: FieldDetailsList) -> Rendering | None:
        """For a connection whose records are selected in one way, and without resolvers."""
        page = self.shape(type_, details)
        if page not in self._renderings:
            nodes = [node for edge in _below(page, "edges") for node in _below(edge, "node")]
            is_plain = len(nodes) <= 1 and not any(each.resolved for each in nodes)
            only = nodes[0] if nodes else Shape({})
            self._renderings[page] = Rendering(type_.name, only) if is_plain else None
        return self._renderings[page]

    def _work_out(self, type_: GraphQLObjectType, details: FieldDetailsList) -> Shape:
        collected = collect_subfields(
            self._schema, self.fragments, self._conditions, self.operation, type_, details
        )
        shape = Shape(dict(collected.grouped_field_set))
        for key, selections in shape.fields.items():
            name = selections[0].node.name.value
            if name == TYPE_NAME:
                shape.blank[key] = type_.name
                continue
            field = type_.fields[name]
            named = get_named_type(field.type)
            is_stored = is_default_resolver(cast(Any, field.resolve)) and not is_abstract_type(
                named
            )
            if is_stored and isinstance(named, GraphQLObjectType):
                shape.children[key] = self.shape(named, selections)
                is_stored = not shape.children[key].resolved
            if is_stored:
                shape.add_stored(key, name, field.type)
            else:
                shape.resolved[key] = selections
        return shape


def _below(shape: Shape, name: str) -> list[Shape]:
    return [
        child
        for key, child in shape.children.items()
        if shape.fields[key][0].node.name.value == name
    ]
