"""What a filtered field can hold. An operand that it cannot hold would silently match nothing."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from entities.kubernetes.integers import INT_RANGE


class Operands(Protocol):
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
