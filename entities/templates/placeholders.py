"""Text in the catalogue with `${placeholders}`, which are filled in once and never read again."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

_PLACEHOLDER = re.compile(r"\$\$|\$\{(?P<key>[^}]*?)(?P<escaped>\|url)?\}")


def placeholders(text: str) -> list[str]:
    return [found["key"] for found in _PLACEHOLDER.finditer(text) if found["key"] is not None]


def filled(text: str, known: Mapping[str, Any]) -> str:
    """`${key|url}` is percent-encoded, `$$` is a dollar, and a key without a value is empty."""

    def replacement(found: re.Match[str]) -> str:
        if found["key"] is None:
            return "$"
        value = known.get(found["key"])
        plain = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        return quote(plain, safe="") if found["escaped"] else plain

    return _PLACEHOLDER.sub(replacement, text)
