"""Selections worked out ahead, so that stored fields are copied rather than resolved one by one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from graphql import (
    GraphQLEnumType,
    GraphQLList,
    GraphQLNonNull,
    GraphQLOutputType,
    assert_leaf_type,
    is_object_type,
)
from graphql.execution.collect_fields import GroupedFieldSet
from orjson import Fragment

from entities.base import Document

Complete = Callable[[Any], Any]
_SERVED_AS_STORED: dict[str, type] = {
    "String": str,
    "ID": str,
    "Boolean": bool,
    "Long": int,
    "Map": dict,
}


class Anomaly(Exception):
    """A stored value does not fit its type. The stock executor then reports the error."""


class StoredField(NamedTuple):
    key: str
    name: str
    ready: type | None
    """A value of exactly this type needs no completing."""
    required: bool
    complete: Complete


class Shape:
    """What a query selects of one object."""

    def __init__(self, fields: GroupedFieldSet) -> None:
        self.fields = fields
        self.resolved: GroupedFieldSet = {}
        """The fields with a resolver, or with one somewhere below them."""
        self.children: dict[str, Shape] = {}
        """The shapes of the fields that are objects or lists of them, by response key."""
        self.stored: list[StoredField] = []
        self.blank: Document = dict.fromkeys(fields)
        """The response's keys in their order, with any `__typename` filled in."""

    def add_stored(self, key: str, name: str, type_: GraphQLOutputType) -> None:
        self.stored.append(StoredField(key, name, *_completion(type_, self.children.get(key))))

    def copy_from(self, source: Any) -> Any:
        """The response for an object, with None in the place of each resolved field."""
        if type(source) is not dict:
            if type(source) is Fragment:
                return source
            raise Anomaly
        response, stored = self.blank.copy(), source.get
        for key, name, ready, required, complete in self.stored:
            value = stored(name)
            if type(value) is ready:
                response[key] = value
            elif value is not None:
                response[key] = complete(value)
            elif required:
                raise Anomaly
        return response


def _completion(
    type_: GraphQLOutputType, shape: Shape | None
) -> tuple[type | None, bool, Complete]:
    if isinstance(type_, GraphQLNonNull):
        ready, _, complete = _completion(type_.of_type, shape)
        return ready, True, complete
    if isinstance(type_, GraphQLList):
        return None, False, _of_list(*_completion(type_.of_type, shape))
    if is_object_type(type_):
        assert shape
        return None, False, shape.copy_from
    leaf = assert_leaf_type(type_)
    complete = leaf.coerce_output_value
    if isinstance(leaf, GraphQLEnumType):
        complete = {each.value: name for name, each in leaf.values.items()}.__getitem__
    return _SERVED_AS_STORED.get(leaf.name), False, complete


def _of_list(ready: type | None, required: bool, complete: Complete) -> Complete:
    def complete_list(items: Any) -> list[Any]:
        if type(items) is not list or (required and None in items):
            raise Anomaly
        return [each if each is None or type(each) is ready else complete(each) for each in items]

    return complete_list
