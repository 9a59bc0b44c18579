"""The values that one cluster gets.

Placeholders are filled in after the YAML has been read, so a label such as `true` stays text.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, reduce
from typing import Any

from entities.base import Document
from entities.fleet_releases.spec import FleetReleaseSpec, FleetSecrets
from entities.labels import selects
from entities.templates.values import current_values, merged

_PLACEHOLDER = re.compile(r"\$(\$?)\{cluster\.([^{}]{0,400})\}")
_LABEL = re.compile(r"labels\.([A-Za-z0-9][\w./-]*)", re.ASCII)


class MissingLabel(Exception):
    def __init__(self, key: str) -> None:
        super().__init__(f"The values use the label {key!r}, which the cluster does not have.")


def has_unknown_placeholder(values: Document) -> bool:
    return any(not (each == "name" or _LABEL.fullmatch(each)) for each in _placeholders(values))


class ClusterValues:
    def __init__(self, spec: FleetReleaseSpec, secrets: FleetSecrets) -> None:
        self._layers = [("", current_values(secrets))]
        selectors = (each.cluster_selector for each in spec.overrides)
        self._layers += zip(selectors, secrets.override_values, strict=True)

    def of(self, name: str, labels: Mapping[str, str] | None) -> Document:
        """Raises `MissingLabel`."""

        def fill(found: re.Match[str]) -> str:
            if found[1]:
                return found[0][1:]
            if found[2] == "name":
                return name
            if (key := found[2].removeprefix("labels.")) not in (labels or {}):
                raise MissingLabel(key)
            return (labels or {})[key]

        layers = (values for selector, values in self._layers if selects(selector, labels))
        filled: Document = _with_texts(
            reduce(merged, layers), lambda it: _PLACEHOLDER.sub(fill, it)
        )
        return filled

    def variant(self, labels: Mapping[str, str] | None) -> str:
        """Changes when a cluster's labels change its values. It reveals none of them."""
        used = [
            (at, [(labels or {}).get(key) for key in self._label_keys[at]])
            for at, (selector, _) in enumerate(self._layers)
            if selects(selector, labels)
        ]
        return hashlib.blake2b(repr(used).encode(), digest_size=8).hexdigest()

    @cached_property
    def _label_keys(self) -> list[list[str]]:
        return [
            sorted({found[1] for it in _placeholders(values) if (found := _LABEL.fullmatch(it))})
            for _, values in self._layers
        ]


def _placeholders(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (found[2] for found in _PLACEHOLDER.finditer(value) if not found[1])
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _placeholders(each)


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
