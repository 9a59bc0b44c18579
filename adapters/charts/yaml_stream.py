"""Picks a few texts out of a YAML document of any size, without building the rest.

Scalars stay text, so the version `1.10` is not the number 1.1.
"""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import yaml

from adapters.charts import limits

if TYPE_CHECKING:
    from _typeshed import SupportsRead

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = (yaml.MappingStartEvent, yaml.SequenceStartEvent)
_CLOSING = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_ANCHORS = 10_000


class YamlStream:
    """A cursor on one value, which the caller takes with exactly one of the public methods.

    A value of another shape than the one asked for counts as empty. Raises `yaml.YAMLError`.
    """

    def __init__(self, source: "SupportsRead[bytes] | bytes") -> None:
        self._next = _LOADER(source).get_event
        self._anchors: dict[str, str] = {}
        self._next()
        self._next()
        self._event = self._next()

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
        if isinstance(event, yaml.ScalarEvent) and (event.style or event.value not in _NULLS):
            return event.value
        return ""

    def skip(self) -> None:
        depth = 0
        while True:
            event, self._event = self._event, self._next()
            kind = type(event)
            if kind is yaml.ScalarEvent:
                if event.anchor and len(self._anchors) < _MAX_ANCHORS:
                    self._anchors[event.anchor] = event.value
            elif kind in _OPENING:
                depth += 1
                if depth > limits.YAML_DEPTH:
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
