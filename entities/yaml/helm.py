"""YAML as Helm reads it, which is not what `yaml_text` reads.

Helm cuts a stream at `---` lines and gives each part to Go's port of libyaml, so this does the same
with libyaml itself. `on` is true, `0755` is octal, `22:22` is text, and of two equal keys the last
wins. Errors give a position and never quote the text.
"""

import base64
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

MAX_DEPTH = 200
MAX_VALUES = 2_000_000
MAX_CHARACTERS = 64_000_000
"""Like the values, counted with every alias written out."""

_TAG = "tag:yaml.org,2002:"
_SEPARATOR = re.compile(r"^---(.*)\n?", re.MULTILINE)
_UNPRINTABLE = re.compile("[^\t\n\r -~\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_WORDS: dict[str, Any] = {
    spelling: value
    for words, value in (
        ("y yes true on", True),
        ("n no false off", False),
        ("~ null ", None),
        (".inf +.inf -.inf .Inf +.Inf -.Inf .nan .NaN", math.inf),
    )
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


class YamlError(ValueError):
    def __init__(self, reason: str, line: int, column: int = 1) -> None:
        super().__init__(f"{reason} (line {line}, column {column})")


@dataclass(frozen=True)
class YamlDocument:
    value: Any
    """JSON values. The copies that aliases stand for are one shared object."""
    line: int
    column: int


def read_documents(text: str, most_values: int = MAX_VALUES) -> Iterator[YamlDocument]:
    """The documents that are not empty. Raises `YamlError`."""
    if found := _UNPRINTABLE.search(text):
        at = found.start()
        line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
        raise YamlError("holds a control character; escape it inside double quotes", line, column)
    size = _Size()
    for line, part in _parts(text):
        document = _Reader(part, line, size, most_values).document()
        if document and document.value is not None:
            yield document


def _parts(text: str) -> Iterator[tuple[int, str]]:
    start, line = 0, 1
    for separator in _SEPARATOR.finditer(text):
        part = text[start : separator.start()]
        yield line, part
        line += part.count("\n")
        if separator[1].strip()[:1] not in ("", "#"):
            raise YamlError("has text after `---`; move it to the next line", line, 4)
        start, line = separator.end(), line + 1
    yield line, text[start:]


@dataclass
class _Size:
    values: int = 0
    characters: int = 0


class _Reader:
    def __init__(self, text: str, first_line: int, size: _Size, most_values: int) -> None:
        self._events = yaml.parse(text, Loader=yaml.CBaseLoader)
        self._first_line = first_line
        self._size, self._most_values = size, most_values
        self._values_before = size.values
        self._aliased = 0
        self._deepest = 0
        self._anchors: dict[str, tuple[Any, _Size, int]] = {}

    def document(self) -> YamlDocument | None:
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    value = self._node(event, 1)
                    next(self._events)
                    return YamlDocument(value, *self._position(event.start_mark))
        except yaml.MarkedYAMLError as error:
            raise YamlError(
                "is not valid YAML; check the indentation (spaces, no tabs), quotes and brackets",
                *self._position(error.problem_mark or error.context_mark),
            ) from None
        except (yaml.YAMLError, UnicodeError):
            raise YamlError("is not valid YAML", self._first_line) from None
        return None

    def _position(self, mark: Any) -> tuple[int, int]:
        return self._first_line + mark.line, mark.column + 1

    def _refusal(self, reason: str, event: Any) -> YamlError:
        return YamlError(reason, *self._position(event.start_mark))

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        values, characters, deepest = self._size.values, self._size.characters, self._deepest
        self._deepest = 0
        self._anchors.pop(event.anchor, None)
        self._grow(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            size = _Size(self._size.values - values, self._size.characters - characters)
            self._anchors[event.anchor] = value, size, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._refusal("has an alias without a finished anchor before it", event)
        value, size, height = self._anchors[event.anchor]
        self._grow(event, size.values + 1, size.characters, depth + height)
        self._aliased += size.values
        # The rule by which Helm's parser gives up.
        total = self._size.values - self._values_before
        if total > 1000 and self._aliased > 0.99 * total:
            raise self._refusal("has aliases that multiply too often; write the values out", event)
        return value

    def _grow(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._size.values += values
        self._size.characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refusal(f"is nested more than {MAX_DEPTH} levels deep", event)
        if self._size.values > self._most_values or self._size.characters > MAX_CHARACTERS:
            raise self._refusal(
                f"holds more than {self._most_values:,} values or {MAX_CHARACTERS:,} characters, "
                "aliases written out",
                event,
            )

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._children():
            key = self._node(event, depth + 1)
            value = self._node(next(self._events), depth + 1)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and _is_merge(event):
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._refusal("merges something that is not a mapping", event)
                    mapping.update(source)
            elif key is None or isinstance(key, dict | list):
                raise self._refusal("has a key that is not text; quote it", event)
            else:
                mapping[key if isinstance(key, str) else str(key).lower().removesuffix(".0")] = (
                    value
                )
        return mapping

    def _scalar(self, event: Any) -> Any:
        kind = (event.tag or "").removeprefix(_TAG)
        if kind == "binary":
            try:
                data = base64.b64decode(re.sub("[\r\n]", "", event.value), validate=True)
            except ValueError:
                raise self._refusal("has a !!binary value that is not base64", event) from None
            return data.decode(errors="replace")
        if kind not in _TYPES and (event.tag or event.style):
            return event.value
        value = _plain(event.value)
        if kind and type(value) not in _TYPES[kind]:
            raise self._refusal("has a value that does not fit its tag", event)
        if value == math.inf:
            raise self._refusal("has a number that JSON cannot express; quote it", event)
        return value


def _is_merge(key: yaml.ScalarEvent) -> bool:
    return key.implicit[0] or key.tag == _TAG + "merge"


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        number = int(digits, 8 if re.match("[-+]?0[0-7]", digits) else 0)
        if -(2**63) <= number < 2**64:
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        # Helm goes through JSON, where Go writes 1e3 as 1000.
        return int(real) if real.is_integer() and abs(real) < 2**63 else real
    return text
