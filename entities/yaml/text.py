"""YAML 1.2 or JSON that a caller wrote, as JSON values: keys and dates stay text."""

import json
import math
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from entities.errors import BadInput
from entities.yaml.helm import plain_value
from entities.yaml.reader import TAG, Node, Reader, YamlDocument, YamlError, unprintable_at
from entities.yaml.stream import NULLS, json_as_yaml

_TEXT_TAGS = {TAG + name for name in ("str", "timestamp", "binary", "value", "merge")}
_NUMBER_TAGS = {TAG + "int", TAG + "float"}
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "off"), False)
_PLAIN = re.compile(
    r"(?P<bool>true|True|TRUE|false|False|FALSE)"
    r"|(?P<int>(?!_)[-+]?(0b[01_]+|0o[0-7_]+|0x[0-9a-fA-F_]+|[0-9_]+))"
    r"|(?P<float>[-+]?([0-9][0-9_]*(\.[0-9_]*)?([eE][-+]?[0-9]+)?|\.[0-9_]+([eE][-+][0-9]+)?"
    r"|\.(inf|Inf|INF))|\.(nan|NaN|NAN))"
)

# libyaml knows the syntax of YAML 1.1. What only 1.2 allows is replaced by a word before parsing,
# and put back in the scalars.
_ONLY_IN_1_2 = re.compile(
    r"""(?P<kept> \\\\ | ["'\]}]\s*: )  # An escaped backslash, and the colon after a JSON key
    | (?<=[\s\[,]):(?=[^\s"'\\]) | (?<=[^\s\\]):(?=[,?\]}])  # [:80, fd00::]
    | (?<=[&*])(?<![^\s\[{,].)[-\w./+@$]+ (:[-\w./+@$]+)*  # &anchor.name
    | \\u[dD][89a-fA-F][0-9a-fA-F]{2} (\\u[dD][c-fC-F][0-9a-fA-F]{2})?  # "\ud83d\ude00"
    # A literal block that starts with a tab
    | (?<=[-:][ ]) (?P<block> \|[-+]? ([ ]++\#[^|\n]*+)? [ \r]*+\n [ \r\n]*[ ] )\t
    """,
    re.VERBOSE,
)
# In 1.2, the document after a `...` needs no `---`. A directive still needs the `...`.
_DOCUMENT_END = re.compile(r"^\.\.\.(?=( +#.*)?[ \r]*$)(?!(\s|#.*)*+%)", re.MULTILINE)
_MASK = f"q{secrets.token_hex(4)}"
_MASKED = re.compile(f"{_MASK}([0-9]+)q")


def read_yaml(text: str, *, path: str = "", numbers_as_text: bool = False) -> Any:
    """The one document in `text`, or None if it is empty. Raises `BadInput` at `path`.

    `numbers_as_text` keeps a token or a name such as `0123` as it was written.
    """
    try:
        documents = list(TextReader(numbers_as_text=numbers_as_text).documents(text))
        if len(documents) > 1:
            _, line, column = documents[1]
            raise YamlError("holds several YAML documents; send one", line, column)
    except YamlError as error:
        raise BadInput.at(path, str(error)) from None
    return documents[0].value if documents else None


def read_like_kubectl(text: str, path: str) -> Any:
    """The first document, in which the last of two equal keys wins. Raises `BadInput` at `path`."""
    reader = TextReader(numbers_as_text=True, last_key_wins=True)
    try:
        return next((each.value for each in reader.documents(text)), None)
    except YamlError as error:
        raise BadInput.at(path, str(error)) from None


def _masked(text: str) -> tuple[str, list[str]]:
    """The text for libyaml, and what each numbered mask in it stands for."""
    numbers: dict[str, int] = {}

    def mask(found: re.Match[str]) -> str:
        before = found["block"] or ""
        piece = found[0].removeprefix(before)
        return found["kept"] or f"{before}{_MASK}{numbers.setdefault(piece, len(numbers))}q"

    return _ONLY_IN_1_2.sub(mask, _DOCUMENT_END.sub("---", text)), list(numbers)


class TextReader(Reader):
    keeps_huge_floats = False
    """As text. A commit such as 12e45678 looks like a number, and is too large to be one."""

    def __init__(self, *, numbers_as_text: bool = False, last_key_wins: bool = False) -> None:
        self._text_tags = _TEXT_TAGS | _NUMBER_TAGS if numbers_as_text else _TEXT_TAGS
        self._last_key_wins = last_key_wins

    def documents(self, text: str) -> Iterator[YamlDocument]:
        """Those that are not empty. Raises `YamlError`."""
        text = text.removeprefix("\ufeff")
        if len(text) > self.max_characters:
            raise YamlError(self._too_big())
        self._text, self._originals = _masked(text)
        with suppress(ValueError, RecursionError):
            json.loads(text)
            text = self._text = json_as_yaml(self._text)
        if place := unprintable_at(text):
            raise YamlError("holds a control character", *place, "; send it as UTF-8 text")
        return (each for each in self._parse(self._text) if each.value is not None)

    def _unmasked(self, text: str, *, is_escaped: bool = False) -> str:
        def original(found: re.Match[str]) -> str:
            piece = self._originals[int(found[1])]
            return json.loads(f'"{piece}"', strict=False) if is_escaped else piece

        return _MASKED.sub(original, text)

    def _position(self, mark: Any) -> tuple[int, int]:
        if mark.index == len(self._text):
            # libyaml puts the end of the text on a line of its own.
            last_line = self._text.rpartition("\n")[2]
            return self._text.count("\n") + 1, len(self._unmasked(last_line)) + 1
        before = self._text[mark.index - mark.column : mark.index]
        return mark.line + 1, len(self._unmasked(before)) + 1

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.CollectionStartEvent):
            own = "seq" if isinstance(event, yaml.SequenceStartEvent) else "map"
            if event.tag not in (None, "!", TAG + own):
                raise self._error("has a tag that JSON cannot express; remove it", event)
        elif _MASK in getattr(event, "value", ""):
            event.value = self._unmasked(event.value, is_escaped=event.style == '"')
            if re.search("[\ud800-\udfff]", event.value):
                raise self._error("has an escape that is half a character", event)
        return super()._node(event, depth)

    def _mapping(self, pairs: Iterator[tuple[Node, Node]]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for (key, _), value in pairs:
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error("has a key that is not text; quote it", key)
            if (merged := self._merged(key, value)) is None:
                if key.value in own and not self._last_key_wins:
                    raise self._error("has the same key twice; remove one", key)
                own[self._key(key)] = self._value(value)
            elif self._last_key_wins:
                own |= merged
            else:
                inherited = merged | inherited
        # Of two equal keys, a union would keep the first object, and with it the wrong line.
        return {key: value for key, value in inherited.items() if key not in own} | own

    def _key(self, event: Any) -> str:
        return str(event.value)

    def _scalar(self, event: Any) -> Any:
        tag = self._implied_tag(event.value) if event.implicit[0] else event.tag or TAG + "str"
        if tag in self._text_tags:
            return event.value
        if tag == TAG + "null":
            return None
        if tag not in _NUMBER_TAGS and tag != TAG + "bool":
            raise self._error("has a value that starts with '!'; quote it", event)
        digits = event.value.replace("_", "").lower()
        with suppress(ValueError, KeyError, OverflowError):
            if tag == TAG + "bool":
                return _BOOLEANS[digits]
            if tag == TAG + "float":
                value = float(digits)
            elif self._version == (1, 1) and re.fullmatch("[-+]?0[0-7]+", digits):
                value = int(digits, 8)
            else:
                value = int(digits, 0 if re.match("[-+]?0[box]", digits) else 10)
            if math.isfinite(value):
                return value
        if tag == TAG + "float" and self.keeps_huge_floats:
            return event.value
        raise self._error("has a value that JSON cannot express; quote it", event)

    def _implied_tag(self, text: str) -> str:
        if text in NULLS:
            return TAG + "null"
        if self._version == (1, 1) and isinstance(plain_value(text), bool):
            return TAG + "bool"
        found = _PLAIN.fullmatch(text)
        return f"{TAG}{found.lastgroup if found else 'str'}"

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> YamlError:
        mark: Any = error.problem_mark or error.context_mark
        reason = "is not valid YAML or JSON; check the indentation, quotes and brackets"
        line, column = self._position(mark)
        if (start := self._position(error.context_mark or mark)[0]) != line:
            reason += f" of what starts on line {start}"
        if (index := self._text.find("\xa0")) >= 0:
            its_line = self._text.count("\n", 0, index) + 1
            reason += f", and replace the no-break space on line {its_line}"
        if self._text.startswith("\t", mark.index):
            reason = "has a tab where YAML needs spaces"
        elif self._text.startswith("```", mark.index):
            reason = "has a Markdown code fence; remove it"
        return YamlError(reason, line, column)
