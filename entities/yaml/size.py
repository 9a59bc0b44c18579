"""The limits of a caller's YAML, and a quick first look at whether it keeps to them.

The parser of `yaml_text` is written in Python, and takes seconds to get as far as a limit. libyaml
gets there in a fraction of one. It knows only YAML 1.1, so what it cannot read is left to that
parser, which keeps to the same limits.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

MAX_CHARACTERS = 4_000_000
MAX_VALUES = 100_000
"""Like the characters, counted with every alias written out."""
MAX_DEPTH = 64

TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, or refers to itself"
TOO_BIG = (
    f"holds more than {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters, aliases written out"
)


class YamlRefused(Exception):
    def __init__(self, reason: str, mark: Any = None, line: int | None = None) -> None:
        place = mark and f" (line {mark.line + 1}, column {mark.column + 1})"
        super().__init__(f"{reason}{place or ''}")
        self.line: int | None = mark.line + 1 if mark else line


class YamlSize:
    """Of all the texts that were added."""

    def __init__(self) -> None:
        self._values = self._characters = 0
        self.entries = 0
        """Documents, with each list, bare or under `items`, counted as its items."""

    @property
    def is_too_big(self) -> bool:
        return self._values > MAX_VALUES or self._characters > MAX_CHARACTERS

    def add(self, text: str) -> None:
        """Raises `YamlRefused`."""
        with suppress(yaml.YAMLError, UnicodeError):
            events: Iterator[Any] = iter(yaml.CBaseLoader(text).get_event, None)
            for event in events:
                if isinstance(event, yaml.NodeEvent):
                    self.entries += self._node(event, events, {}, 1)

    def _node(
        self, event: Any, events: Iterator[Any], anchors: dict[str, tuple[int, int]], depth: int
    ) -> int:
        """Returns how many entries it would be as a document."""
        if depth > MAX_DEPTH:
            raise YamlRefused(TOO_DEEP, event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            self._grow(*anchors.get(event.anchor or "", (1, 0)))
            return 0
        values, characters, entries = self._values, self._characters, 0
        if isinstance(event, yaml.ScalarEvent):
            self._grow(1, len(event.value))
        else:
            self._grow(1, 0)
            is_list, key = isinstance(event, yaml.SequenceStartEvent), None
            entries = 0 if is_list else 1
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                inner = self._node(child, events, anchors, depth + 1)
                if is_list:
                    entries += isinstance(child, yaml.CollectionStartEvent)
                elif key is None:
                    key = getattr(child, "value", "")
                else:
                    entries, key = inner if key == "items" else entries, None
        if event.anchor:
            anchors[event.anchor] = self._values - values, self._characters - characters
        return entries

    def _grow(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self.is_too_big:
            raise YamlRefused(TOO_BIG)
