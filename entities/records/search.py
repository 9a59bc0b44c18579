"""Search filters. A kind declares its own as a `Search` whose fields say what they match."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Protocol, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from entities.base import Model
from entities.errors import BadInput, Violation
from entities.kubernetes.integers import INT_RANGE
from entities.labels import Selector
from entities.names import Line
from entities.records.kind import NAME
from entities.validation import MAX_VIOLATIONS

MAX_FILTER_VALUES = 10_000


class Operands(Protocol):
    """What a filtered field can hold. Any other operand would silently match nothing."""

    @property
    def is_text(self) -> bool:
        """Whether a regular expression can match the field."""

    def fault(self, operand: object) -> str | None:
        """Why the field can never equal `operand`. It does not quote the operand."""


@dataclass(frozen=True)
class Text:
    common: Collection[str] = ()
    """Well-known values of a field that can hold others too. Their letter case is checked."""
    is_text = True

    def fault(self, operand: object) -> str | None:
        if not isinstance(operand, str):
            return "must be a string, in quotes"
        spelling = self._spellings.get(operand.lower(), operand)
        return None if spelling == operand else f"must be spelled {spelling}"

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {each.lower(): each for each in self.common}


@dataclass(frozen=True)
class OneOf:
    choices: Collection[str]
    is_text = True

    def fault(self, operand: object) -> str | None:
        if any(operand == each for each in self.choices):
            return None
        return "must be one of " + ", ".join(f"'{each}'" for each in sorted(self.choices))


class _Boolean:
    is_text = False

    def fault(self, operand: object) -> str | None:
        return None if isinstance(operand, bool) else "must be true or false, without quotes"


class _Count:
    is_text = False

    def fault(self, operand: object) -> str | None:
        if type(operand) is int and 0 <= operand <= INT_RANGE[-1]:
            return None
        return f"must be a whole number from 0 to {INT_RANGE[-1]}, without quotes"


TEXT, BOOLEAN, COUNT = Text(), _Boolean(), _Count()


class MatchType(StrEnum):
    """How a filter compares."""

    ARRAY = "array"
    EXACT = "exact"
    NOT_IN_ARRAY = "not_in_array"
    REGEX = "regex"


_OPERANDS = {
    MatchType.ARRAY: "array",
    MatchType.EXACT: "exact",
    MatchType.NOT_IN_ARRAY: "notInArray",
    MatchType.REGEX: "regex",
}


class MatchFilterIn(Model):
    """A condition on one field. Give the operand that `matchType` names. A value that the field
    can never hold is `BAD_INPUT`."""

    match_type: MatchType
    """Which operand applies."""
    exact: Any = None
    """The field equals this value."""
    array: list[Any] | None = Field(default=None, max_length=MAX_FILTER_VALUES)
    """The field is one of these values. An empty list matches nothing."""
    not_in_array: list[Any] | None = Field(default=None, max_length=MAX_FILTER_VALUES)
    """The field is none of these values."""
    regex: Line | None = None
    """The field contains a match of this regular expression, in any letter case."""

    @model_validator(mode="after")
    def _has_its_operand(self) -> Self:
        if getattr(self, self.match_type.value) is None:
            raise BadInput.at(
                _OPERANDS[self.match_type], f"is required when matchType is {self.match_type}"
            )
        return self

    def values(self) -> list[str | int]:
        """The values to compare with, which are never objects that look like database operators."""
        operand = getattr(self, self.match_type.value)
        given = [operand] if self.match_type is MatchType.EXACT else operand
        return [value for value in given if isinstance(value, str | int)]

    def violations(self, operands: Operands) -> Iterator[Violation]:
        name, operand = _OPERANDS[self.match_type], getattr(self, self.match_type.value)
        if self.match_type is MatchType.REGEX:
            if not operands.is_text:
                message = "must be exact, array or not_in_array, because this field is not text"
                yield Violation("matchType", message)
        elif self.match_type is MatchType.EXACT:
            if fault := operands.fault(operand):
                yield Violation(name, fault)
        else:
            for index, each in enumerate(operand):
                if fault := operands.fault(each):
                    yield Violation(f"{name}.{index}", fault)

    def replacing(self, old: str, new: str) -> Self:
        """The same condition, with one value in the place of another."""
        if self.match_type is MatchType.REGEX:
            return self
        if self.match_type is MatchType.EXACT:
            return self.model_copy(update={"exact": new}) if self.exact == old else self
        values = [new if each == old else each for each in self.values()]
        return self.model_copy(update={self.match_type.value: values})


@dataclass(frozen=True)
class Matches:
    """Names, through `Annotated`, the stored path that a filter applies to and what it holds."""

    path: str | None
    """None for a filter that its service applies."""
    operands: Operands = TEXT


@dataclass(frozen=True)
class Condition:
    filter_name: str
    path: str
    match: MatchFilterIn


@dataclass(frozen=True)
class Period:
    """A range of times at a stored path. It includes its start and not its end."""

    path: str
    start: datetime | None
    end: datetime | None


class Search(Model):
    @field_validator("*")
    @classmethod
    def _operands_fit(cls, match: object, info: ValidationInfo) -> object:
        if isinstance(match, MatchFilterIn):
            markers = cls.model_fields[info.field_name or ""].metadata
            operands = next(each.operands for each in markers if isinstance(each, Matches))
            BadInput.raise_for(islice(match.violations(operands), MAX_VIOLATIONS))
        return match

    def conditions(self) -> Iterator[Condition]:
        for name, field in type(self).model_fields.items():
            for marker in field.metadata:
                if isinstance(marker, Matches) and marker.path and (match := getattr(self, name)):
                    yield Condition(field.alias or name, marker.path, match)

    def periods(self) -> Iterator[Period]:
        return iter(())

    def selector(self) -> str:
        return ""


class NamedSearch(Search):
    text: Annotated[MatchFilterIn | None, Matches(NAME)] = None
    """Matches the name."""
    labels: Selector | None = None
    """A Kubernetes label selector, such as `env=prod,tier in (web,api)`."""

    def selector(self) -> str:
        return self.labels or ""
