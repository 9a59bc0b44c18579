"""YAML or JSON as values that remember their lines and their spelling.

Whether `1.30` is a number or a version depends on the field that it is meant for, which is not
known yet while the text is read.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from entities.yaml.reader import Node
from entities.yaml.text import TextReader

_HELMS_BOOLEANS = {"y", "yes", "on", "n", "no", "off"}


@dataclass(frozen=True)
class Unquoted:
    """A scalar that is text to one field, and a number or a boolean to another."""

    text: str
    value: Any


class _Key(str):
    line: int


class _Sequence(list[Any]):
    lines: list[int]


class ManifestReader(TextReader):
    keeps_huge_floats = True

    def _key(self, event: Any) -> str:
        key = _Key(super()._key(event))
        key.line = event.start_mark.line + 1
        return key

    def _sequence(self, items: Iterator[Node]) -> list[Any]:
        nodes = list(items)
        sequence = _Sequence(map(self._value, nodes))
        sequence.lines = [event.start_mark.line + 1 for event, _ in nodes]
        return sequence

    def _scalar(self, event: Any) -> Any:
        value = super()._scalar(event)
        is_text = isinstance(value, str) and (event.style or value.lower() not in _HELMS_BOOLEANS)
        return value if is_text or value is None else Unquoted(event.value, value)


def items_of(sequence: list[Any], line: int) -> Iterable[tuple[Any, int]]:
    return zip(sequence, getattr(sequence, "lines", [line] * len(sequence)), strict=True)


def text_at(value: Any, path: str) -> str | None:
    """The text at a dotted path, unless something else or nothing is there."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, Unquoted):
        return value.text
    return value if isinstance(value, str) and value else None


def line_at(value: Any, path: str, line: int) -> int:
    """The line of a dotted path, or of as much of it as there is. Keys may hold dots too."""
    if isinstance(value, dict):
        fitting = [key for key in value if f"{path}.".startswith(f"{key}.")]
        if isinstance(key := max(fitting, key=len, default=None), _Key):
            return line_at(value[key], path[len(key) + 1 :], key.line)
    elif isinstance(value, _Sequence):
        step, _, rest = path.partition(".")
        for index, (item, its_line) in enumerate(items_of(value, line)):
            if step == str(index):
                return line_at(item, rest, its_line)
    return line
