"""The base class of every model.

Each type is written once, as a model. Its aliases are both the GraphQL names and the MongoDB keys,
and its docstrings are the GraphQL descriptions.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NewType, TypeAlias

import orjson
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from entities.attribute_docs import attribute_docs

Document: TypeAlias = dict[str, Any]
"""A model's data as it is stored and served: keyed by aliases."""

Id = NewType("Id", str)
"""Published as the GraphQL scalar `ID`."""

Long = NewType("Long", int)
"""A whole number that may not fit GraphQL's 32-bit `Int`, such as a byte count."""


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        for name, text in attribute_docs(cls).items():
            if (field := cls.__pydantic_fields__.get(name)) and field.description is None:
                field.description = text

    def document(self) -> Document:
        return self.model_dump(exclude_none=True)


class NamedFile(Model):
    """An input that a manifest gives as a path, which the command line replaces."""


class GeneratedModel(Model):
    """For `create_model`. It has no source to read descriptions from."""

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        pass


@dataclass(frozen=True)
class Deprecated:
    """Marks a field, through `Annotated`, as `@deprecated` in the schema."""

    reason: str


class Internal:
    """Marks a field, through `Annotated`, as stored but left out of the schema."""


class HelmValues:
    """Marks an input's map, through `Annotated`: a manifest gives it as a Helm values file does."""


class TextValues:
    """Marks an input's map whose numbers and booleans a manifest passes on as text."""


def value_at(document: Document, path: str) -> Any:
    """The value at a dotted path, or None."""
    value: Any = document
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(document: Document, path: str) -> str:
    value = value_at(document, path)
    return value if isinstance(value, str) else ""


def objects_at(document: Document, path: str) -> list[Document]:
    found = value_at(document, path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def json_object(data: bytes | bytearray | str) -> Document | None:
    """None for anything else."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def now() -> datetime:
    """The time in whole milliseconds, which is what MongoDB keeps."""
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def seconds_since(moment: datetime) -> float:
    return (now() - moment).total_seconds()


def at_most_now(moment: datetime | None) -> datetime | None:
    """Clamps a timer's start. One that a wrong clock put in the future would delay the timer."""
    return moment and min(moment, now())
