"""Whose fields a write would overwrite, from the API server's record in `managedFields`."""

import json
from collections.abc import Iterator
from typing import Any

from entities.base import Document, value_at
from entities.kubernetes.object_path import ObjectPath

# Under any other manager's name, fields would outlive their removal from the chart.
HELM_MANAGER = "helm"
# It writes a ClusterRole's rules again at once.
_AGGREGATOR = "clusterrole-aggregation-controller"
_OF_NO_VALUE = ("kubectl.kubernetes.io/restartedAt",)
_RELEASE_MARKS = ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace")


def overwritten(
    live: Document, result: Document, *, server_side: bool = True
) -> list[tuple[ObjectPath, str]]:
    """Each field that somebody else has set and `result` changes, with its manager."""
    afterwards, own = _fields_by_manager(result), _own_managers(live, result, server_side)
    return [
        (path, manager[0])
        for manager, fields in _fields_by_manager(live).items()
        if manager[0] not in own
        for path in _changed(fields, afterwards.get(manager), live, result, ())
        if path[0] != "status" and path[-1] not in _OF_NO_VALUE
    ]


def _own_managers(live: Document, result: Document, server_side: bool) -> set[str]:
    was, now = (value_at(each, "metadata.annotations") or {} for each in (live, result))
    if any(was.get(key) not in (None, now.get(key)) for key in _RELEASE_MARKS):
        # Helm wrote it for another release.
        return set()
    if server_side:
        return {HELM_MANAGER}
    # Programs that embed Helm write under their own names.
    return {HELM_MANAGER, _AGGREGATOR} | {
        manager[0]
        for manager, fields in _fields_by_manager(live).items()
        if f"f:{_RELEASE_MARKS[0]}" in (value_at(fields, "f:metadata.f:annotations") or ())
    }


def _fields_by_manager(body: Document) -> dict[tuple[str, ...], Document]:
    keys = ("manager", "operation", "subresource", "apiVersion")
    return {
        tuple(str(entry.get(key)) for key in keys): entry.get("fieldsV1") or {}
        for entry in value_at(body, "metadata.managedFields") or ()
    }


def _changed(
    owned: Document, kept: Document | None, live: Any, result: Any, path: ObjectPath
) -> Iterator[ObjectPath]:
    """`owned` and `kept` are what one manager has at `path` before and after the write."""
    if live == result or live is None:
        return
    # Owning a map or a list is owning its content only if the write takes it away.
    if path and not owned and (kept is None or not isinstance(live, dict | list)):
        yield path
    for step, below in owned.items():
        form, _, name = step.partition(":")
        still = (kept or {}).get(step)
        if form == "f" and isinstance(live, dict):
            after = result.get(name) if isinstance(result, dict) else None
            yield from _changed(below, still, live.get(name), after, (*path, name))
        elif form == "k":
            key = json.loads(name)
            was, now = _index(live, key), _index(result, key)
            # An item that the chart drops takes along what others have added to it.
            if was is not None and now is not None:
                yield from _changed(below, still, live[was], result[now], (*path, was))


def _index(items: Any, key: Document) -> int | None:
    for at, item in enumerate(items if isinstance(items, list) else ()):
        if isinstance(item, dict) and key.items() <= item.items():
            return at
    return None
