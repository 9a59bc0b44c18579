"""Builds JSON values from libyaml's events, and stops at the first one that is over a limit.

The parser's own messages quote the text, which may hold secrets, so errors give only a position.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

MAX_CHARACTERS = 4_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 64
TAG = "tag:yaml.org,2002:"

_UNPRINTABLE = re.compile("[^\t\n\r -~\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

Node = tuple[Any, Any]
"""The event that starts it, and a collection's value. A scalar is converted where it is used."""


class YamlError(ValueError):
    def __init__(self, reason: str, line: int = 0, column: int = 1, advice: str = "") -> None:
        super().__init__(f"{reason} (line {line}, column {column}){advice}" if line else reason)
        self.line = line or None


class YamlDocument(NamedTuple):
    value: Any
    """The copies that aliases stand for are one shared object."""
    line: int
    column: int


def unprintable_at(text: str) -> tuple[int, int] | None:
    """The line and column of the first character that YAML forbids. libyaml gives only a byte."""
    if not (found := _UNPRINTABLE.search(text)):
        return None
    return text.count("\n", 0, at := found.start()) + 1, at - text.rfind("\n", 0, at)


class Reader(ABC):
    """The limits apply to all the texts that it reads together, with every alias written out."""

    max_values, max_characters, max_depth = MAX_VALUES, MAX_CHARACTERS, MAX_DEPTH
    _values = _characters = _deepest = 0

    @property
    def is_too_big(self) -> bool:
        return self._values > self.max_values or self._characters > self.max_characters

    @abstractmethod
    def _scalar(self, event: Any) -> Any: ...

    @abstractmethod
    def _mapping(self, pairs: Iterator[tuple[Node, Node]]) -> dict[str, Any]: ...

    @abstractmethod
    def _syntax_error(self, error: yaml.MarkedYAMLError) -> YamlError: ...

    def _sequence(self, items: Iterator[Node]) -> list[Any]:
        return [self._value(each) for each in items]

    def _parse(self, text: str, first_line: int = 1) -> Iterator[YamlDocument]:
        self._first_line = first_line
        self._next: Any = yaml.CBaseLoader(text).get_event
        try:
            for start in iter(self._next, None):
                if isinstance(start, yaml.DocumentStartEvent):
                    self._version = start.version
                    self._anchors: dict[str, tuple[Node, int, int, int]] = {}
                    root = self._node(self._next(), 1)
                    self._next()
                    yield YamlDocument(self._value(root), *self._position(root[0].start_mark))
        except yaml.MarkedYAMLError as error:
            # libyaml reads ahead, so it can reach its own limit of depth before we reach ours.
            if "nesting depth" in (error.problem or ""):
                raise YamlError(self._too_deep(), *self._position(error.problem_mark)) from None
            raise self._syntax_error(error) from None
        except (yaml.YAMLError, UnicodeError):
            raise YamlError("is not valid YAML", first_line) from None

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        value: Any = None
        if event.anchor:
            # Until the node ends, an alias to it is a cycle: too deep at any level.
            self._anchors[event.anchor] = (event, None), 0, 0, self.max_depth
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, 1, len(event.value), depth)
        else:
            self._count(event, 1, 0, depth)
            children = self._children(depth + 1)
            if isinstance(event, yaml.SequenceStartEvent):
                value = self._sequence(children)
            else:
                value = self._mapping(zip(children, children, strict=True))
        if event.anchor:
            size = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = (event, value), *size
        self._deepest = max(self._deepest, deepest)
        return event, value

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := self._next(), yaml.CollectionEndEvent):
            yield self._node(event, depth)

    def _alias(self, event: Any, depth: int) -> Node:
        if event.anchor not in self._anchors:
            raise self._error("has an alias without a finished anchor before it", event)
        node, values, characters, height = self._anchors[event.anchor]
        self._count(event, values, characters, depth + height)
        return node

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self._deepest:
            self._deepest = depth
        if depth > self.max_depth:
            raise self._error(self._too_deep(), event)
        if self._values > self.max_values or self._characters > self.max_characters:
            raise self._error(self._too_big(), event)

    def _too_deep(self) -> str:
        return f"is nested more than {self.max_depth} levels deep, or refers to itself"

    def _too_big(self) -> str:
        return (
            f"holds more than {self.max_values:,} values or {self.max_characters:,} characters, "
            "aliases written out"
        )

    def _value(self, node: Node) -> Any:
        return self._scalar(node[0]) if node[1] is None else node[1]

    def _merged(self, key: Any, value: Node) -> dict[str, Any] | None:
        """What a `<<` key brings in, where earlier sources win. None for any other key."""
        if getattr(key, "value", "") != "<<" or not (key.implicit[0] or key.tag == TAG + "merge"):
            return None
        sources, merged = self._value(value), {}
        for source in reversed(sources) if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._error("merges something that is not a mapping", key)
            merged.update(source)
        return merged

    def _position(self, mark: Any) -> tuple[int, int]:
        return self._first_line + mark.line, mark.column + 1

    def _error(self, reason: str, event: Any) -> YamlError:
        return YamlError(reason, *self._position(event.start_mark))
