"""The one way to read YAML or JSON that a caller wrote.

The result holds JSON values only: keys and dates stay text. The parser's own messages quote the
document, which may hold secrets, so only its positions are passed on.
"""

import json
import math
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from entities.errors import BadInput
from entities.yaml.size import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    MAX_VALUES,
    TOO_BIG,
    TOO_DEEP,
    YamlRefused,
    YamlSize,
)

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {_TAG + name for name in ("str", "timestamp", "binary", "value", "merge")}
_NUMBER_TAGS = {_TAG + "int", _TAG + "float"}
_ONLY_IN_JSON = re.compile(r"[\t\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def read_yaml(text: str, *, path: str = "", numbers_as_text: bool = False) -> Any:
    """The one document in `text`, or None if it is empty. Raises `BadInput` at `path`.

    `numbers_as_text` keeps a token or a name such as `0123` as it was written. A large document
    takes seconds, so a server calls this off its event loop.
    """
    try:
        documents = compose(text)
        if len(documents) > 1:
            raise YamlRefused("holds several YAML documents; send one", documents[1].start_mark)
        return Values(numbers_as_text=numbers_as_text).of(documents[0], 1) if documents else None
    except YamlRefused as refusal:
        raise BadInput.at(path, str(refusal)) from None


def compose(text: str) -> list[Node]:
    """The documents that are not empty, for `Values` to write out."""
    text = text.removeprefix("\ufeff")
    if len(text) > MAX_CHARACTERS:
        raise YamlRefused(TOO_BIG)
    YamlSize().add(text)
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _BoundedScanner
    yaml.Composer = _BoundedComposer
    try:
        nodes = list(yaml.compose_all(_json_as_yaml(text)))
    except MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        column = error.position - text.rfind("\n", 0, error.position)
        raise YamlRefused(
            f"holds a control character (line {line}, column {column}); send it as UTF-8 text",
            line=line,
        ) from None
    except (AssertionError, ValueError, OverflowError):
        raise YamlRefused("has a %YAML directive or an escape that is not valid") from None
    return [node for node in nodes if node.tag != _TAG + "null"]


def _json_as_yaml(text: str) -> str:
    """JSON takes tabs and some raw characters that the YAML scanner refuses or folds."""
    if not _ONLY_IN_JSON.search(text):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _ONLY_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\t", " "))


def _syntax_error(error: MarkedYAMLError, text: str) -> YamlRefused:
    mark = error.problem_mark or error.context_mark
    if mark and text[mark.index : mark.index + 1] == "\t":
        return YamlRefused("has a tab where YAML needs spaces", mark)
    if mark and text.startswith("```", mark.index):
        return YamlRefused("has a Markdown code fence; remove it", mark)
    reason = "is not valid YAML or JSON; check the indentation, quotes and brackets"
    if error.context_mark and mark and error.context_mark.line != mark.line:
        reason += f" of what starts on line {error.context_mark.line + 1}"
    if (index := text.find("\xa0")) >= 0:
        line = text.count("\n", 0, index) + 1
        reason += f", and replace the no-break space on line {line}"
    return YamlRefused(reason, mark)


class _BoundedScanner(Scanner):
    """The scanner reads ahead of the composer, at a cost that is quadratic in open brackets."""

    def fetch_more_tokens(self) -> Any:
        if self.flow_level > MAX_DEPTH:
            raise YamlRefused(TOO_DEEP, self.reader.get_mark())
        return super().fetch_more_tokens()


class _BoundedComposer(Composer):
    """Gives up while parsing, before the rest of an oversized document costs anything."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._level = 0
        self._count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._level += 1
        self._count += 1
        if self._level > MAX_DEPTH:
            raise YamlRefused(TOO_DEEP, self.parser.peek_event().start_mark)
        if self._count > MAX_VALUES:
            raise YamlRefused(TOO_BIG)
        node = super().compose_node(parent, index)
        self._level -= 1
        return node


class Values:
    """Writes nodes out as plain values, within the limits."""

    def __init__(self, *, numbers_as_text: bool = False) -> None:
        self._constructor = YAML(typ="safe", pure=True).constructor
        self._text_tags = _TEXT_TAGS | _NUMBER_TAGS if numbers_as_text else _TEXT_TAGS
        self._values = 0
        self._characters = 0

    def of(self, node: Node, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise YamlRefused(TOO_DEEP, node.start_mark)
        self._count(node)
        if isinstance(node, ScalarNode):
            return self._scalar(node)
        if isinstance(node, SequenceNode) and node.tag == _TAG + "seq":
            return self._sequence(node, depth)
        if isinstance(node, MappingNode) and node.tag == _TAG + "map":
            return self._mapping(node, depth)
        raise YamlRefused("has a tag that JSON cannot express; remove it", node.start_mark)

    def _count(self, node: Node) -> None:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise YamlRefused(TOO_BIG)

    def _sequence(self, node: SequenceNode, depth: int) -> list[Any]:
        return [self.of(item, depth + 1) for item in node.value]

    def _mapping(self, node: MappingNode, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise YamlRefused("has a key that is not text; quote it", key.start_mark)
            self._count(key)
            if key.tag == _TAG + "merge":
                merged = self._merge(value, depth) | merged
            elif (name := _text(key)) in own:
                raise YamlRefused("has the same key twice; remove one", key.start_mark)
            else:
                own[self._key(name, key)] = self.of(value, depth + 1)
        # Of two equal keys, a union would keep the first object.
        return {key: value for key, value in merged.items() if key not in own} | own

    def _key(self, name: str, _node: ScalarNode) -> str:
        return name

    def _merge(self, node: Node, depth: int) -> dict[str, Any]:
        sources = self.of(node, depth + 1)
        merged: dict[str, Any] = {}
        for source in reversed(sources) if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise YamlRefused("merges something that is not a mapping", node.start_mark)
            merged.update(source)
        return merged

    def _scalar(self, node: ScalarNode) -> Any:
        if node.tag in self._text_tags:
            return _text(node)
        if node.tag == _TAG + "null":
            return None
        if node.tag not in _NUMBER_TAGS and node.tag != _TAG + "bool":
            raise YamlRefused("has a value that starts with '!'; quote it", node.start_mark)
        try:
            value = self._constructor.construct_object(node)
            if math.isfinite(value):
                return value
        except (ValueError, LookupError, OverflowError):
            pass
        raise YamlRefused("has a value that JSON cannot express; quote it", node.start_mark)


def _text(node: ScalarNode) -> str:
    """JSON escapes a character beyond U+FFFF as two halves, which the parser leaves apart."""
    text: str = node.value
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise YamlRefused("has an escape that is half a character", node.start_mark) from None
