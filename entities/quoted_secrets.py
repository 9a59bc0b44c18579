"""Takes secrets out of the words of a peer, which may quote what it was sent.

A quotation is often cut short, escaped or put on one line, so pieces of a secret count too.
"""

import json
import re
from collections.abc import Iterable, Iterator

from entities.records.record import MASK

_PIECE = 12
"""Shorter pieces of a long value, such as a script, would be the ordinary words of the message."""


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    forms = {form for secret in secrets for form in _forms(secret) if form}
    pieces = set(_pieces(text))
    quoted = {piece for form in forms for piece in _pieces(form) if piece in pieces}
    spans = [(at, at + _PIECE) for at, piece in enumerate(_pieces(text)) if piece in quoted]
    for short in (form for form in forms if len(form) < _PIECE and form in text):
        as_a_word = rf"(?<![^\W_]){re.escape(short)}(?![^\W_])"
        spans += [found.span() for found in re.finditer(as_a_word, text)]
    parts: list[str] = []
    hidden_until = 0
    for start, end in sorted(spans):
        if start > hidden_until or not parts:
            parts += [text[hidden_until:start], MASK]
        hidden_until = max(hidden_until, end)
    return "".join(parts) + text[hidden_until:]


def _forms(secret: str) -> tuple[str, ...]:
    return secret, " ".join(secret.split()), json.dumps(secret, ensure_ascii=False)[1:-1]


def _pieces(text: str) -> Iterator[str]:
    return (text[at : at + _PIECE] for at in range(len(text) - _PIECE + 1))
