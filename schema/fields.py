"""Declaring resolvers as plain functions over models.

A resolver takes a `Call` and keyword arguments. Its docstring is the field's description, and its
arguments' annotations are validated together, so a caller learns of every violation at once.
It replaces a model's field of the same name.
"""

import asyncio
import inspect
import keyword
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import strawberry
from pydantic import Field, create_model
from strawberry.types.field import StrawberryField

from entities.base import Document, GeneratedModel, Model
from entities.records.paging import RecordView
from entities.validation import validated
from schema.derive import Types, prose, published_fields
from schema.fast.arguments import DIRECT
from schema.fast.executor import view_of_nodes
from schema.plain_paging import PAGINATION, PlainPaging, with_plain_paging
from schema.selections import selected_names

C = TypeVar("C")
F = TypeVar("F", bound=Callable[..., Any])
Owner: TypeAlias = type[Model] | str

QUERY, MUTATION, SUBSCRIPTION = "Query", "Mutation", "Subscription"
# Large arguments hold YAML and keys, whose parsing would hold up every other request.
_LARGE_ARGUMENTS = 1500


def about(description: str) -> Any:
    """Describes an argument, through `Annotated`."""
    return Field(description=description)


@dataclass(frozen=True)
class Call(Generic[C]):
    """One use of a field."""

    context: C
    parent: Document
    info: strawberry.Info

    def selected(self, *, at_any_depth: bool = False) -> set[str]:
        """The names of the fields that the query may want of this field's result."""
        raw = self.info._raw_info
        sets = [node.selection_set for node in raw.field_nodes]
        return set(selected_names(sets, raw.fragments, at_any_depth=at_any_depth))

    def selects(self, name: str) -> bool:
        return name in self.selected()

    def view_of_nodes(self, audience: str) -> RecordView | None:
        """For a connection. Audiences share nothing that was rendered for another."""
        return view_of_nodes(self.info._raw_info, audience)


@dataclass(frozen=True)
class Resolver:
    owner: Owner
    name: str
    returns: Any
    function: Callable[..., Any]
    description: str | None
    arguments: type[Model] | None
    """When given, its fields are the arguments, and the function gets the whole model."""
    deprecated: str | None = None
    """What to use instead."""

    def field(self, types: Types, call_type: type[Call[Any]]) -> StrawberryField:
        model = self.arguments or _signature_model(self.function)
        has_arguments = bool(model.model_fields)

        def call_with(call: Call[Any], checked: Model) -> Any:
            if self.arguments:
                return self.function(call, checked)
            return self.function(call, **vars(checked))

        async def resolve_large(call: Call[Any], given: Document) -> Any:
            result = call_with(call, await asyncio.to_thread(validated, model, given))
            return await result if inspect.isawaitable(result) else result

        def start(root: Document, info: strawberry.Info, given: Document) -> Any:
            call = call_type(info.context, root, info)
            if not has_arguments:
                return self.function(call)
            if isinstance(self.owner, str) and len(repr(given)) > _LARGE_ARGUMENTS:
                return resolve_large(call, given)
            return call_with(call, validated(model, given))

        is_paged = PAGINATION in model.model_fields
        begin = with_plain_paging(start) if is_paged else start
        published: list[type[Model]] = [model, PlainPaging] if is_paged else [model]

        def resolve(root: Document, info: strawberry.Info, **sent: Any) -> Any:
            given = {
                name.removesuffix("_"): value
                for name, value in sent.items()
                if value is not None and value is not strawberry.UNSET
            }
            return begin(root, info, given)

        setattr(resolve, DIRECT, begin)
        resolve.__signature__ = _signature(published, types)  # type: ignore[attr-defined]
        declared: StrawberryField = strawberry.field(
            resolver=resolve,
            name=self.name,
            is_subscription=self.owner == SUBSCRIPTION,
            graphql_type=types.output(self.returns),
            description=prose(self.description or self.function.__doc__),
            deprecation_reason=self.deprecated,
        )
        return declared


@dataclass
class Fields:
    """The resolvers of one file."""

    resolvers: list[Resolver] = field(default_factory=list)
    keys: dict[type[Model], tuple[str, ...]] = field(default_factory=dict)
    """Federation's `@key` field sets, by entity."""
    nodes: set[type[Model]] = field(default_factory=set)
    """The types that implement `Node`."""
    hidden: set[tuple[type[Model], str]] = field(default_factory=set)
    """Fields of models that their types leave out."""

    def on(
        self,
        owner: Owner,
        name: str,
        returns: Any,
        *,
        description: str | None = None,
        arguments: type[Model] | None = None,
        deprecated: str | None = None,
    ) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.resolvers.append(
                Resolver(owner, name, returns, function, description, arguments, deprecated)
            )
            return function

        return register

    def query(self, name: str, returns: Any, **options: Any) -> Callable[[F], F]:
        return self.on(QUERY, name, returns, **options)

    def mutation(self, name: str, returns: Any, **options: Any) -> Callable[[F], F]:
        return self.on(MUTATION, name, returns, **options)

    def subscription(self, name: str, returns: Any, **options: Any) -> Callable[[F], F]:
        """The function is an asynchronous generator of the field's values."""
        return self.on(SUBSCRIPTION, name, returns, **options)


def _signature_model(function: Callable[..., Any]) -> type[Model]:
    _call, *parameters = inspect.signature(function).parameters.values()
    fields: Document = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default)
        for each in parameters
    }
    return create_model("Arguments", __base__=GeneratedModel, **fields)


def _signature(models: Iterable[type[Model]], types: Types) -> inspect.Signature:
    def parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> Any:
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default
        )

    arguments: Iterable[inspect.Parameter] = (
        parameter(
            f"{name}_" if keyword.iskeyword(name) else name,
            Annotated[types.input(each), strawberry.argument(prose(each.description), name)],
            inspect.Parameter.empty if each.is_required() else strawberry.UNSET,
        )
        for model in models
        for name, each in published_fields(model)
    )
    return inspect.Signature(
        [parameter("root", Any), parameter("info", strawberry.Info), *arguments]
    )
