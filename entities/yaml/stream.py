"""Picks a few texts out of a YAML or JSON document of any size, without building the rest.

Scalars stay text, so the version `1.10` is not the number 1.1.
"""

import codecs
import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

import yaml

from entities.yaml.reader import MAX_DEPTH

NULLS = ("", "~", "null", "Null", "NULL")
_OPENING = (yaml.MappingStartEvent, yaml.SequenceStartEvent)
_CLOSING = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_MAX_ANCHORS = 10_000
_ONLY_IN_JSON = re.compile(
    r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
    r"|[\t\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
)
_LONGEST_MATCH = 12


class YamlStream:
    """A cursor on one value, which the caller takes with exactly one of the public methods.

    A value of another shape than the one asked for counts as empty. Raises `yaml.YAMLError`.
    """

    def __init__(self, source: "IO[bytes] | JsonAsYaml | bytes") -> None:
        self._next: Callable[[], Any] = yaml.CBaseLoader(source).get_event
        self._anchors: dict[str, str] = {}
        self._next()
        self._next()
        self._event: Any = self._next()

    def keys(self) -> Iterator[str]:
        """Leaves the cursor on the value of each key that it yields."""
        for _ in self._children(yaml.MappingStartEvent):
            yield self.text()

    def items(self) -> Iterator[None]:
        return self._children(yaml.SequenceStartEvent)

    def texts(self, wanted: Collection[str]) -> dict[str, str]:
        """The wanted keys of a mapping. A list stands for its first item."""
        found: dict[str, str] = {}
        for key in self.keys():
            if key not in wanted:
                self.skip()
            elif isinstance(self._event, yaml.SequenceStartEvent):
                for _ in self.items():
                    found.setdefault(key, self.text())
            else:
                found[key] = self.text()
        return found

    def text(self) -> str:
        event = self._event
        self.skip()
        if isinstance(event, yaml.AliasEvent):
            return self._anchors.get(event.anchor or "", "")
        if isinstance(event, yaml.ScalarEvent) and (event.style or event.value not in NULLS):
            return event.value
        return ""

    def skip(self) -> None:
        depth = 0
        while True:
            event, self._event = self._event, self._next()
            kind: type = type(event)
            if kind is yaml.ScalarEvent:
                if event.anchor and len(self._anchors) < _MAX_ANCHORS:
                    self._anchors[event.anchor] = event.value
            elif kind in _OPENING:
                depth += 1
                if depth > MAX_DEPTH:
                    raise yaml.MarkedYAMLError(problem_mark=event.start_mark)
            elif kind in _CLOSING:
                depth -= 1
            if depth == 0:
                return

    def _children(self, opening: type[yaml.Event]) -> Iterator[None]:
        if not isinstance(self._event, opening):
            self.skip()
            return
        self._event = self._next()
        while type(self._event) not in _CLOSING:
            yield
        self._event = self._next()


def position(error: yaml.YAMLError) -> str:
    """The parser's own message quotes the document."""
    mark = getattr(error, "problem_mark", None)
    return f" (line {mark.line + 1})" if mark else ""


def is_json(file: IO[bytes]) -> bool:
    start = file.read(4096)
    file.seek(0)
    return re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start) is not None


class JsonAsYaml:
    """`json_as_yaml` for a file, a chunk at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._rest = ""

    def read(self, size: int = 64 * 1024, /) -> bytes:
        while chunk := self._file.read(size):
            text = self._rest + self._decoder.decode(chunk)
            # An escape may go on in the next chunk.
            if done := self._take(text, len(text) - _LONGEST_MATCH):
                return done
        return self._take(self._rest, len(self._rest))

    def _take(self, text: str, end: int) -> bytes:
        parts, at = [], 0
        for found in _ONLY_IN_JSON.finditer(text):
            if found.start() >= end:
                break
            parts += [text[at : found.start()], _in_yaml(found)]
            at = found.end()
        end = max(at, end)
        self._rest = text[end:]
        return "".join([*parts, text[at:end]]).encode()


def json_as_yaml(text: str) -> str:
    """JSON allows tabs, surrogate pairs and raw characters that libyaml refuses or folds."""
    return _ONLY_IN_JSON.sub(_in_yaml, text)


def _in_yaml(found: re.Match[str]) -> str:
    text = found[0]
    if text in ("\\\\", "\t"):
        return text.replace("\t", " ")
    point = ord(text if len(text) == 1 else json.loads(f'"{text}"'))
    return f"\\U{0xFFFD if 0xD800 <= point <= 0xDFFF else point:08x}"
