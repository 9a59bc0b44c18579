"""YAML as Helm reads it.

Helm cuts a stream at `---` lines and gives each part to Go's port of libyaml. `on` is true, `0755`
is octal, `22:22` is text, and of two equal keys the last wins.
"""

import base64
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from entities.yaml.reader import TAG, Node, Reader, YamlDocument, YamlError, unprintable_at

MAX_DEPTH = 200
MAX_VALUES = 2_000_000
MAX_CHARACTERS = 64_000_000

_SEPARATOR = re.compile(r"^---(.*)\n?", re.MULTILINE)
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


def read_documents(
    text: str, max_values: int = MAX_VALUES, *, is_strict: bool = False
) -> Iterator[YamlDocument]:
    """The documents that are not empty. Raises `YamlError`.

    `is_strict` refuses what Helm would skip: more text after a document, without a `---` line.
    """
    if place := unprintable_at(text):
        raise YamlError("holds a control character; escape it inside double quotes", *place)
    reader = _HelmReader(max_values)
    for line, part in _parts(text):
        document = reader.first_document(part, line, is_strict)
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


class _HelmReader(Reader):
    max_characters, max_depth = MAX_CHARACTERS, MAX_DEPTH

    def __init__(self, max_values: int) -> None:
        self.max_values = max_values

    def first_document(self, text: str, line: int, is_strict: bool) -> YamlDocument | None:
        self._values_before, self._aliased = self._values, 0
        documents = self._parse(text, line)
        first = next(documents, None)
        if is_strict and (second := next(documents, None)):
            raise YamlError("needs a `---` line before each document", second.line, second.column)
        return first

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> YamlError:
        return YamlError(
            "is not valid YAML; check the indentation (spaces, no tabs), quotes and brackets",
            *self._position(error.problem_mark or error.context_mark),
        )

    def _alias(self, event: Any, depth: int) -> Node:
        """Adds the rule by which Go's parser gives up, which counts the alias itself too."""
        self._values = before = self._values + 1
        node = super()._alias(event, depth)
        self._aliased += self._values - before
        total = self._values - self._values_before
        if total > 1000 and self._aliased > 0.99 * total:
            raise self._error("has aliases that multiply too often; write the values out", event)
        return node

    def _mapping(self, pairs: Iterator[tuple[Node, Node]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            name = self._value(key)
            if name == "<<" and (merged := self._merged(key[0], value)) is not None:
                mapping |= merged
            elif isinstance(name, str):
                mapping[name] = self._value(value)
            elif isinstance(name, int | float):
                mapping[str(name).lower().removesuffix(".0")] = self._value(value)
            else:
                raise self._error("has a key that is not text; quote it", key[0])
        return mapping

    def _scalar(self, event: Any) -> Any:
        kind = (event.tag or "").removeprefix(TAG)
        if kind == "binary":
            try:
                data = base64.b64decode(re.sub("[\r\n]", "", event.value), validate=True)
            except ValueError:
                raise self._error("has a !!binary value that is not base64", event) from None
            return data.decode(errors="replace")
        if kind not in _TYPES and (event.tag or event.style):
            return event.value
        value = plain_value(event.value)
        if kind and type(value) not in _TYPES[kind]:
            raise self._error("has a value that does not fit its tag", event)
        if value == math.inf:
            raise self._error("has a number that JSON cannot express; quote it", event)
        return value


def plain_value(text: str) -> Any:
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
