"""Where two forms of an object differ."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from entities.base import Document, value_at
from entities.kubernetes.object_path import ObjectPath

# The keys by which Kubernetes merges the items of its lists. A mount or a port also has a name.
_ITEM_KEYS = ("mountPath", "devicePath", "containerPort", "port", "ip", "topologyKey", "name")


def changed(wanted: Document, live: Document) -> list[ObjectPath]:
    return list(_differences(_comparable(wanted), _comparable(live), ()))


def item_key(*lists: list[Any]) -> str | None:
    """The key that tells the items of these lists apart, if they all have one."""
    items = [item for each in lists for item in each]
    for key in _ITEM_KEYS:
        if all(isinstance(item, dict) and isinstance(item.get(key), str | int) for item in items):
            return key
    return None


def counterparts(items: list[Any], others: list[Any]) -> list[int | None]:
    """For each item, the index of the same one among `others`: by its key, or else by place."""
    if (key := item_key(items, others)) is None:
        return [at if at < len(others) else None for at in range(len(items))]
    places: dict[Any, deque[int]] = defaultdict(deque)
    for at, other in enumerate(others):
        places[other[key]].append(at)
    return [places[item[key]].popleft() if places[item[key]] else None for item in items]


def _comparable(body: Document) -> Document:
    metadata = {key: value_at(body, f"metadata.{key}") for key in ("labels", "annotations")}
    return body | {"metadata": metadata, "status": None}


def _differences(wanted: Any, live: Any, path: ObjectPath) -> Iterator[ObjectPath]:
    if wanted == live:
        return
    if isinstance(wanted, dict | None) and isinstance(live, dict | None):
        wanted, live = wanted or {}, live or {}
        for key in sorted(wanted.keys() | live.keys()):
            yield from _differences(wanted.get(key), live.get(key), (*path, key))
    elif isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        for index, (ours, theirs) in enumerate(zip(wanted, live, strict=True)):
            yield from _differences(ours, theirs, (*path, index))
    else:
        yield path
