"""Which of a release's values differ. CI logs keep the result, so credentials are hidden."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from entities.base import Document
from entities.events.event import FieldChange
from entities.kubernetes.credentials import is_sensitive
from entities.releases.values import same_to_helm


def value_changes(before: Document, after: Document) -> list[FieldChange]:
    old, new = dict(_leaves(before, ())), dict(_leaves(after, ()))
    changes = []
    for path in sorted(old.keys() | new.keys()):
        was, now = old.get(path, ...), new.get(path, ...)
        if was == now and same_to_helm(was, now):
            continue
        change = FieldChange(path=".".join(path))
        change.redacted = _is_secret(path, was, before) or _is_secret(path, now, after)
        if not change.redacted:
            change.before, change.after = (None if each is ... else each for each in (was, now))
        changes.append(change)
    return changes


def credentials_in(values: Document) -> Iterator[str]:
    """The texts that `value_changes` hides."""
    for path, value in _leaves(values, ()):
        if isinstance(value, str) and _is_secret(path, value, values):
            yield value


def texts_beyond(values: Document, known: Iterable[Document]) -> list[str]:
    """The strings and numbers in `values` that none of `known` has at the same path."""
    others = [dict(_leaves(each, ())) for each in known]
    return [
        str(value)
        for path, value in _leaves(values, ())
        if type(value) in (str, int, float) and all(each.get(path) != value for each in others)
    ]


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if value and isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, (*path, str(key)))
    elif path:
        yield path, value


def _is_secret(path: tuple[str, ...], value: Any, values: Document) -> bool:
    """Judged by every key above it, and by the `name` beside it, as in a list of env variables."""
    if value in (..., None, "", [], {}):
        return False
    parent: Any = values
    for key in path[:-1]:
        parent = parent[int(key)] if isinstance(parent, list) else parent[key]
    name = parent.get("name") if isinstance(parent, dict) and path[-1] == "value" else None
    text = value if isinstance(value, str) else json.dumps(value)
    return any(is_sensitive(key, text) for key in (*path, str(name or "")))
