"""The input fields of a service template, and how a caller's answer becomes a chart's value."""

import re
from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from entities.base import Internal, Model
from entities.errors import BadInput, Violation

MAX_TEXT_LENGTH = 10_000

_TYPES = ("String", "Number", "Integer", "Boolean")
_NUMBER = re.compile(r"[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][+-]?[0-9]{1,2})?")
_LARGEST = 2**63 - 1


def near_matches(unknown: str, known: Iterable[str]) -> str:
    """Suggestions for a name that is not among `known`."""
    by_lowercase = {name.lower(): name for name in known}
    if near := get_close_matches(unknown[:100].lower(), by_lowercase):
        return f"did you mean {' or '.join(by_lowercase[name] for name in near)}?"
    return f"the choices are {', '.join(by_lowercase.values()) or 'none'}"


class CatalogueModel(Model):
    """A part of the catalogue file. Unknown keys are errors, so that a typo is not ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            raise ValueError("must be a mapping of keys and values")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if unknown := [key for key in raw if key not in known]:
            raise BadInput(
                Violation(key, f"is not a known key; {near_matches(key, known)}") for key in unknown
            )
        return {key: value for key, value in raw.items() if value is not None}


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


def _dotted(path: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", path):
        raise ValueError("must be keys joined by dots, such as auth.password")
    return path


ValuePath = Annotated[str, AfterValidator(_dotted)]


class TextRule(CatalogueModel):
    """What a text must look like."""

    pattern: Annotated[str, AfterValidator(_compiles)]
    """A regular expression that the whole text must match."""
    message: str
    """What to tell someone whose text does not."""

    def allows(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text) is not None


class InputField(CatalogueModel):
    """One question that a template asks."""

    name: str = Field(min_length=1)
    """Its key in `fields`."""
    label: str
    """The name to show to people."""
    description: str | None = None
    """What it decides."""
    input_type: str
    """`String`, `Number`, `Integer` or `Boolean`."""
    required: bool = False
    """Whether an install must give it, unless it has a default."""
    default_value: Any | None = None
    """What an install gets when it leaves the field out."""
    choices: list[Any] | None = Field(default=None, min_length=1)
    """The only answers allowed, if they are limited."""
    min: float | None = None
    """The smallest number allowed, in `displayUnit`."""
    max: float | None = None
    """The largest number allowed, in `displayUnit`."""
    display_unit: str | None = None
    """The unit of the number that the caller sends, and of its range and default."""
    multiplier: float | None = None
    """The server multiplies the number by this for the chart."""
    unit: str | None = None
    """The server appends this to the multiplied number for the chart: 0.5 vCPU become `500m`."""
    rule: TextRule | None = None
    """What a text must look like."""
    fixed: bool = False
    """Whether it stays as it was installed."""
    grow_only: bool = False
    """Whether a later change may only raise the number."""
    paths: Annotated[list[ValuePath], Internal] = Field(min_length=1)

    @field_validator("input_type")
    @classmethod
    def _known_type(cls, name: str) -> str:
        if name not in _TYPES:
            raise ValueError(f"is not a type; {near_matches(name, _TYPES)}")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        BadInput.raise_for(self._misplaced_keys() or self._impossible_numbers())
        if self.choices:
            self.choices = [self._own(f"choices.{i}", c) for i, c in enumerate(self.choices)]
        if self.default_value is not None:
            self.default_value = self._own("defaultValue", self.default_value)
        return self

    def _misplaced_keys(self) -> list[Violation]:
        given = self.model_dump(exclude_defaults=True)
        misplaced = [] if self.input_type == "String" else ["rule"]
        if self.input_type not in ("Number", "Integer"):
            misplaced += ["min", "max", "multiplier", "unit", "growOnly"]
        reason = f"does not apply to the type {self.input_type}"
        return [Violation(key, reason) for key in misplaced if key in given]

    def _impossible_numbers(self) -> list[Violation]:
        if self.min is not None and self.max is not None and self.min > self.max:
            return [Violation("min", "must not be above max")]
        if self.multiplier is not None and self.multiplier <= 0:
            return [Violation("multiplier", "must be above 0")]
        return []

    def _own(self, path: str, raw: Any) -> Any:
        try:
            return self._typed(raw) if path.startswith("choices") else self.answer(raw)
        except ValueError as error:
            raise BadInput.at(path, str(error)) from None

    def answer(self, raw: Any) -> Any:
        """What a caller sent, in the field's type. A `ValueError` says what is wrong with it."""
        value = self._typed(raw)
        if self.choices and value not in self.choices:
            raise ValueError(f"must be one of {', '.join(map(str, self.choices))}")
        return value

    def chart_value(self, answer: Any) -> Any:
        if self.input_type not in ("Number", "Integer"):
            return answer
        scaled = Decimal(str(answer)) * Decimal(str(self.multiplier or 1))
        return f"{scaled.normalize():f}{self.unit}" if self.unit else _plain(scaled)

    def answer_behind(self, chart_value: Any) -> float | None:
        """Converts a chart's value back to a number in this field's unit, if possible."""
        text = str(chart_value)
        number = text.removesuffix(self.unit or "")
        if (self.unit and number == text) or not _NUMBER.fullmatch(number):
            return None
        return _plain(Decimal(number) / Decimal(str(self.multiplier or 1)))

    def amount(self, number: float) -> str:
        return f"{_plain(Decimal(str(number)))} {self.display_unit or ''}".strip()

    def _typed(self, raw: Any) -> Any:
        if self.input_type == "String":
            return self._text(raw)
        if self.input_type != "Boolean":
            return self._number(raw)
        if (word := str(raw).strip().lower()) not in ("true", "false"):
            raise ValueError("must be true or false")
        return word == "true"

    def _text(self, raw: Any) -> str:
        if not isinstance(raw, str):
            raise ValueError("must be a string; put it in quotes")
        if len(raw) > MAX_TEXT_LENGTH:
            raise ValueError(f"may have at most {MAX_TEXT_LENGTH:,} characters")
        if re.search(r"[\0\ud800-\udfff]", raw):
            raise ValueError("must be valid Unicode text without NUL characters")
        if self.rule and not self.rule.allows(raw):
            raise ValueError(self.rule.message)
        return raw

    def _number(self, raw: Any) -> int | float:
        text = str(raw).strip() if isinstance(raw, str | int | float) else ""
        if not _NUMBER.fullmatch(text) or abs(Decimal(text)) > _LARGEST:
            unit = f" of {self.display_unit}" if self.display_unit else ""
            raise ValueError(f"must be a number{unit}, with no unit and no comma")
        number = _plain(Decimal(text))
        if self.input_type == "Integer" and not isinstance(number, int):
            raise ValueError("must be a whole number")
        if self.min is not None and number < self.min:
            raise ValueError(f"must be at least {self.amount(self.min)}")
        if self.max is not None and number > self.max:
            raise ValueError(f"must be at most {self.amount(self.max)}")
        return number


def _plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)
