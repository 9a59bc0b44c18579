"""Derives Strawberry types from models, so that each shape is written once."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import strawberry
from pydantic.fields import FieldInfo
from strawberry.annotation import StrawberryAnnotation
from strawberry.federation.schema import FederationAny
from strawberry.federation.schema_directives import Key, Shareable
from strawberry.federation.types import FieldSet
from strawberry.types.base import StrawberryObjectDefinition
from strawberry.types.field import StrawberryField
from strawberry.types.union import StrawberryUnion

from entities.base import Deprecated, Document, Id, Internal, Model
from entities.records.paging import PageInfo
from entities.records.type_names import graphql_name
from schema.scalars import AnyValue, Map, Representation
from schema.unions import AnyNode, OneOf

ExtraFields = Callable[[type[Model]], Iterable[StrawberryField]]
_STAND_INS = {Any: AnyValue, Id: strawberry.ID, Representation: FederationAny}


def prose(text: str | None) -> str | None:
    """A docstring without the line breaks that only served the source's width."""
    return " ".join(inspect.cleandoc(text).split()) if text else None


def published_fields(model: type[Model]) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        if Internal not in field.metadata:
            yield field.alias or name, field


class Types:
    """The types of one schema."""

    def __init__(
        self,
        extra_fields: ExtraFields,
        keys: Mapping[type[Model], Sequence[str]],
        nodes: Collection[type[Model]] = (),
        hidden: Collection[tuple[type[Model], str]] = (),
    ) -> None:
        self._extra_fields, self._keys = extra_fields, keys
        self._nodes, self._hidden, self._node = nodes, hidden, _node_interface()
        self._objects: dict[tuple[type[Model], bool], type] = {}
        self._sources: dict[str, object] = {self._node.__name__: AnyNode}

    def output(self, annotation: Any) -> Any:
        return self._translate(annotation, is_input=False)

    def input(self, field: FieldInfo) -> Any:
        """Whatever has a default is nullable, and null means the same as leaving it out."""
        translated = self._translate(field.annotation, is_input=True)
        return translated if field.is_required() else translated | None

    def _translate(self, annotation: Any, *, is_input: bool) -> Any:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated and isinstance(arguments[1], OneOf):
            return self._union(arguments[1])
        if origin is Annotated:
            return self._translate(arguments[0], is_input=is_input)
        if origin in (Union, UnionType):
            (present,) = (each for each in arguments if each is not NoneType)
            return self._translate(present, is_input=is_input) | None
        if origin is list:
            return list[self._translate(arguments[0], is_input=is_input)]  # type: ignore[misc]
        if annotation is AnyNode:
            return self._node
        if origin is dict:
            return Map
        if inspect.isclass(annotation) and issubclass(annotation, Model):
            return self._object(annotation, is_input=is_input)
        if inspect.isclass(annotation) and issubclass(annotation, Enum):
            self._reserve(annotation.__name__, annotation)
            return _enum(annotation)
        return _STAND_INS.get(annotation, annotation)

    def _reserve(self, name: str, source: object) -> None:
        """Of two types with one name, Strawberry may publish either in place of both."""
        if (first := self._sources.setdefault(name, source)) != source:
            raise TypeError(f"{first} and {source} are both the type {name}. Rename one.")

    def _union(self, union: OneOf) -> StrawberryUnion:
        self._reserve(union.name, union)
        members = tuple(StrawberryAnnotation(self.output(each)) for each in union.models)
        return StrawberryUnion(union.name, members, union.description)

    def _object(self, model: type[Model], *, is_input: bool) -> type:
        if known := self._objects.get((model, is_input)):
            return known
        name = graphql_name(model.__name__)
        if is_input and not name.endswith("In") and not name.startswith("Search"):
            name += "In"
        self._reserve(name, (model, "as input") if is_input else model)
        # Registered before its fields, because records refer to each other.
        derived = self._objects[model, is_input] = type(name, (), {})
        fields = {
            key: self._field(key, field, is_input=is_input)
            for key, field in published_fields(model)
            if is_input or (model, key) not in self._hidden
        }
        if not is_input:
            fields |= {str(each.graphql_name): each for each in self._extra_fields(model)}
        directives: list[object] = [Shareable()] if model is PageInfo else []
        directives += [Key(fields=FieldSet(each)) for each in self._keys.get(model, ())]
        interfaces = [self._node] if model in self._nodes and not is_input else []
        declare(
            derived,
            fields.values(),
            prose(model.__doc__),
            is_input=is_input,
            directives=directives,
            interfaces=interfaces,
        )
        return derived

    def _field(self, name: str, field: FieldInfo, *, is_input: bool) -> StrawberryField:
        deprecated = next((each for each in field.metadata if isinstance(each, Deprecated)), None)
        optional_input: Document = {"default": strawberry.UNSET} if is_input else {}
        derived: StrawberryField = strawberry.field(
            name=name,
            graphql_type=self.input(field) if is_input else self.output(field.annotation),
            description=prose(field.description),
            deprecation_reason=deprecated.reason if deprecated else None,
            **optional_input,
        )
        return derived


def _node_interface() -> type:
    identity = strawberry.field(
        name="id", graphql_type=strawberry.ID, description="No other object of any type has it."
    )
    description = "A record that `node` finds by its id."
    return declare(type("Node", (), {}), [identity], description, is_interface=True)


def declare(
    cls: type,
    fields: Iterable[StrawberryField],
    description: str | None,
    *,
    is_input: bool = False,
    is_interface: bool = False,
    directives: Sequence[object] = (),
    interfaces: Sequence[Any] = (),
) -> type:
    """Make an empty class a Strawberry type. Its Python field names are the stored keys.

    `strawberry.type` would also make it a dataclass, which is slow, and nothing instantiates it.
    """
    own = list(fields)
    for field in own:
        assert field.graphql_name
        field.python_name, field.origin = field.graphql_name, field.origin or cls
    cls.__strawberry_definition__ = StrawberryObjectDefinition(  # type: ignore[attr-defined]
        name=cls.__name__,
        is_input=is_input,
        is_interface=is_interface,
        interfaces=[each.__strawberry_definition__ for each in interfaces],
        description=description,
        directives=directives,
        origin=cls,
        extend=False,
        fields=own,
        is_type_of=None,
        resolve_type=None,
        from_input=_as_sent if is_input else None,
    )
    return cls


def _as_sent(_cls: type, value: Mapping[str, Any], context: Any) -> Document:
    """Inputs stay dicts until all of a field's arguments are validated together."""
    fields = {field.graphql_name: field for field in _cls.__strawberry_definition__.fields}  # type: ignore[attr-defined]
    return {
        name: context.convert(each, fields[name].type, name)
        for name, each in value.items()
        if each is not None
    }


def _enum(enum: type[Enum]) -> type[Enum]:
    if not hasattr(enum, "__strawberry_definition__"):
        strawberry.enum(enum, description=prose(enum.__doc__), graphql_name_from="value")
    return enum
