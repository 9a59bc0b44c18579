"""What a write changes in live objects, without the contents of Secrets."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import yaml

from entities.base import Document
from entities.records.status import ResourceRef
from entities.releases.hidden_credentials import HiddenCredentials
from entities.releases.values import same_json

HIDDEN = "(hidden)"
HIDDEN_AND_CHANGED = "(hidden, changed)"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_BOOKKEEPING = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "uid")


class ChangeType(StrEnum):
    """What happens to an object."""

    ADDED = "ADDED"
    CHANGED = "CHANGED"
    REMOVED = "REMOVED"


@dataclass(frozen=True)
class ObjectChange:
    """None stands for an object that is not there."""

    resource: ResourceRef
    live: Document | None = field(repr=False)
    proposed: Document | None = field(repr=False)


@dataclass(frozen=True)
class ResourceChange:
    resource: ResourceRef
    change: ChangeType
    diff: str
    """A unified diff of the object as YAML with sorted keys."""


def diff_objects(
    objects: Iterable[ObjectChange], hidden: HiddenCredentials | None = None
) -> list[ResourceChange]:
    """Those that differ, by kind and name. A server calls this off its event loop."""
    changes = []
    for each in objects:
        was, now = _content(each.live), _content(each.proposed)
        if same_json(was, now):
            continue
        old, new = _masked(was, None), _masked(now, was)
        if hidden:
            old, new = hidden.in_object(old), hidden.in_object(new)
        lines = difflib.unified_diff(_lines(old), _lines(new), "live", "proposed")
        if diff := "".join(lines):
            change = ChangeType.CHANGED if was else ChangeType.ADDED
            changes.append(
                ResourceChange(each.resource, change if now else ChangeType.REMOVED, diff)
            )
    return sorted(changes, key=lambda c: (c.resource.kind, c.resource.namespace, c.resource.name))


def _content(body: Document | None) -> Document | None:
    if body is None:
        return None
    metadata = {key: each for key, each in body["metadata"].items() if key not in _BOOKKEEPING}
    return {key: each for key, each in body.items() if key != "status"} | {"metadata": metadata}


def _masked(value: Any, earlier: Any) -> Any:
    """Also finds the Secrets that other objects embed."""
    if isinstance(value, list):
        olds = dict(enumerate(earlier)) if isinstance(earlier, list) else {}
        return [_masked(item, olds.get(index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    old = earlier if isinstance(earlier, dict) else {}
    masked = {key: _masked(item, old.get(key)) for key, item in value.items()}
    if _LAST_APPLIED in value:
        masked[_LAST_APPLIED] = _mark(value, old, _LAST_APPLIED)
    if value.get("kind") == "Secret":
        masked |= {
            key: _contents(value, old, key) for key in ("data", "stringData") if key in value
        }
    return masked


def _contents(secret: Document, old: Document, section: str) -> Any:
    entries, old_entries = secret[section], old.get(section)
    if not isinstance(entries, dict):
        return None if entries is None else _mark(secret, old, section)
    old_entries = old_entries if isinstance(old_entries, dict) else {}
    return {key: _mark(entries, old_entries, key) for key in entries}


def _mark(new: Document, old: Document, key: str) -> str:
    return HIDDEN_AND_CHANGED if key in old and old[key] != new[key] else HIDDEN


def _block_or_line(dumper: Any, text: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


def _lines(body: Document | None) -> list[str]:
    if body is None:
        return []
    text = yaml.dump(body, Dumper=_Dumper, allow_unicode=True, width=2**20)
    return text.splitlines(keepends=True)


class _Dumper(yaml.CSafeDumper):
    """Writes a file inside a ConfigMap line by line, so that its diff is by line too."""


_Dumper.add_representer(str, _block_or_line)
