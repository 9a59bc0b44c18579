"""Validates callers' input into models, and reports all violations at once."""

from itertools import chain, islice
from typing import TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from entities.errors import BadInput, Violation

M = TypeVar("M", bound=BaseModel)

MAX_VIOLATIONS = 100

# Our own wording, so that no message depends on pydantic leaving the value out.
_REASONS = {
    "missing": "is required",
    "string_type": "must be a string",
    "string_unicode": "must be valid Unicode text",
    "dict_type": "must be an object",
    "list_type": "must be a list",
    "string_too_short": "must not be empty",
    "string_too_long": "may have at most {max_length} characters",
    "too_short": "needs at least {min_length} entries",
    "too_long": "may have at most {max_length} entries",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "enum": "must be one of {expected}",
    "value_error": "{error}",
}


def validated(model: type[M], raw: object) -> M:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        found = violations_of(error)
    raise BadInput(found)


def violations_of(error: ValidationError) -> list[Violation]:
    found = error.errors(include_url=False, include_input=False)
    return list(islice(chain.from_iterable(map(_violations, found)), MAX_VIOLATIONS))


def at_most(entries: int) -> BeforeValidator:
    """For a map. `max_length` would count its entries only after it has checked them all."""

    def counted(given: object) -> object:
        if isinstance(given, dict) and len(given) > entries:
            raise ValueError(_REASONS["too_long"].format(max_length=entries))
        return given

    return BeforeValidator(counted)


def _violations(details: ErrorDetails) -> tuple[Violation, ...]:
    path = ".".join(str(part) for part in details["loc"] if part != "[key]")
    context = details.get("ctx", {})
    if isinstance(cause := context.get("error"), BadInput):
        return cause.under(path).violations
    reason = _REASONS.get(details["type"], "is not a valid value for this field")
    return (Violation(path, reason.format(**context)),)
