"""Hides the credentials that a chart puts outside Secrets, for a diff that a CI log keeps."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from entities.kubernetes.credentials import is_sensitive, is_sensitive_text, suggests_credential
from entities.records.record import MASK

_SHORTEST = 6
"""A shorter credential would match ordinary text, so it is recognised by its key alone."""
_MARK = re.compile(r"\(hidden(?: \d+|, changed)?\)")
_NAMED = re.compile(r"""[\s"'-]*+(?:export )?[\w.-]{1,64}+["']?(?: ?= ?|: )""")


class SourcedTexts:
    """The values from a cluster's Secrets and ConfigMaps, in the forms that charts give them."""

    def __init__(self) -> None:
        self._forms: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._forms)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            data = text.encode(errors="replace")
            escaped = json.dumps(text, ensure_ascii=False)[1:-1]
            forms = (text, escaped, quote(data), quote_plus(data), b64encode(data).decode())
            self._forms |= {each.strip() for each in (*forms, *text.split("\n"))} - {""}

    def hidden_in(self, text: str, mark: Callable[[str], str] = lambda _: MASK) -> str:
        """A short value is hidden only where it stands as a word of its own."""
        present = sorted((each for each in self._forms if each in text), key=len, reverse=True)
        patterns = [
            re.escape(each)
            if len(each) >= _SHORTEST
            else rf"(?<![^\W_]){re.escape(each)}(?![^\W_])"
            for each in present
        ]
        return re.sub("|".join(patterns), lambda found: mark(found[0]), text) if present else text


class HiddenCredentials:
    """Equal texts get equal numbers, so a diff still shows which of them changed."""

    def __init__(self, known: Iterable[str], sourced: SourcedTexts | None = None) -> None:
        self._sourced = sourced or SourcedTexts()
        texts = {each.strip() for each in known if len(each.strip()) >= _SHORTEST}
        texts |= {b64encode(each.encode(errors="replace")).decode() for each in texts}
        longest_first = sorted(texts, key=len, reverse=True)
        self._known = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self._numbers: dict[str, int] = {}

    def in_message(self, text: str) -> str:
        text = self._sourced.hidden_in(text, self._mark)
        return self._known.sub(lambda found: self._mark(found[0]), text)

    def in_object(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            # In Kubernetes' own fields, `key` names an entry of a Secret, a label or a taint.
            names = {"key": "", "value": str(value.get("name", ""))}
            return {k: self.in_object(value[k], names.get(k, k)) for k in sorted(value)}
        if isinstance(value, list):
            return [
                self.in_object(each, _option(value[at - 1] if at else None) or key)
                for at, each in enumerate(value)
            ]
        if type(value) in (int, float) and self._sourced.hidden_in(str(value)) == MASK:
            return self._mark(str(value))
        return self._text(key, value) if isinstance(value, str) else value

    def _text(self, key: str, text: str) -> str:
        if _MARK.fullmatch(text):
            return text
        if "PRIVATE KEY" in text or (suggests_credential(key) and is_sensitive(key, text)):
            return self._mark(text)
        return "\n".join(map(self._line, self.in_message(text).split("\n")))

    def _line(self, line: str) -> str:
        if not is_sensitive_text(line):
            return line
        named = _NAMED.match(line)
        name = named[0] if named and not is_sensitive_text(named[0]) else ""
        rest = line.removeprefix(name)
        return line if _MARK.fullmatch(rest) else name + self._mark(rest)

    def _mark(self, text: str) -> str:
        return f"(hidden {self._numbers.setdefault(text, len(self._numbers) + 1)})"


def _option(word: object) -> str:
    """The name of an option whose value is the next word of a command."""
    return word.lstrip("-") if isinstance(word, str) and re.fullmatch(r"-[\w.-]+", word) else ""
