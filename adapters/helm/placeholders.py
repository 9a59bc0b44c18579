"""The fields that a chart leaves to others: blanks, placeholders and exempt paths."""

import re
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from adapters.helm.field_paths import counterparts
from entities.base import Document
from entities.kubernetes.object_path import ObjectPath, PathPattern

_PLACEHOLDER = re.compile(
    r"|[<_]*(place.?holder|dummy|todo|tbd|(change|replace|fill|inject).?me|injected"
    r"|to.?be.?(filled|replaced|injected|generated|set))([-_ ][\w -]{0,60})?[>_]*",
    re.IGNORECASE,
)
_PEM_KEYS = ("caBundle", "tls.crt", "tls.key", "ca.crt")
# In these, an empty list or selector is a rule that denies or allows, not a blank.
_ACCESS_RULES = ("NetworkPolicy", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding")


def as_filled_in(
    body: Document,
    live: Document,
    exempt: Sequence[PathPattern] = (),
    differing: Sequence[ObjectPath] = (),
) -> Document:
    """`body` without its nulls, and with the live value of each field that it leaves to others.

    Dropping such a field would not do: an apply removes what Helm set before and sets no longer.
    An empty map or list is filled only if one of `differing` lies in it, because others can
    add to most of them without any conflict.
    """
    has_emptiness = body.get("kind") in _ACCESS_RULES and "aggregationRule" not in body
    around = {path[:length] for path in differing for length in range(1, len(path) + 1)}

    def is_exempt(path: ObjectPath) -> bool:
        return any(pattern.covers(path) for pattern in exempt)

    def filled(ours: Any, theirs: Any, path: ObjectPath) -> Any:
        if is_exempt(path) and path != ("metadata",):
            return theirs
        if ours in ({}, []):
            return theirs if theirs and path in around and not has_emptiness else ours
        if isinstance(ours, dict):
            known = theirs if isinstance(theirs, dict) else {}
            pairs = ((key, each) for key, each in ours.items() if each is not None)
            values = {key: filled(each, known.get(key), (*path, key)) for key, each in pairs}
            return {key: each for key, each in values.items() if each is not None}
        if isinstance(ours, list):
            items = theirs if isinstance(theirs, list) else []
            return [
                each if at is None else filled(each, items[at], (*path, at))
                for each, at in zip(ours, counterparts(ours, items), strict=True)
                if at is not None or not is_exempt((*path, "*"))
            ]
        return theirs if theirs and _is_placeholder(path[-1], ours) else ours

    result: Document = filled(body, live, ())
    if "aggregationRule" in result:
        result.pop("rules", None)
    return result


def _is_placeholder(key: str | int, value: Any) -> bool:
    if not isinstance(value, str):
        return False
    readings = [value]
    with suppress(ValueError):
        readings.append(b64decode(value, validate=True).decode())
    if key in _PEM_KEYS:
        return not any("-----BEGIN" in each for each in readings)
    return any(_PLACEHOLDER.fullmatch(each.strip()) for each in readings)
