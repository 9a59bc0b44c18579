"""What replacing a CustomResourceDefinition would take from its objects."""

from collections.abc import Iterator
from typing import Any

from entities.base import Document, value_at

_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"


def losses(live: Document, wanted: Document) -> Iterator[str]:
    """Such as `version v1beta1` or `field spec.size of v1`."""
    offered = _versions(wanted)
    for name, old in _versions(live).items():
        new = offered.get(name)
        if new is None or (old.get("served") and not new.get("served")):
            yield f"version {name}"
            continue
        schemas = (_map(value_at(each, "schema.openAPIV3Schema")) for each in (old, new))
        for path in _lost_fields("", *schemas):
            yield f"field {path.removeprefix('.')} of {name}"
        for key in _map(old.get("subresources")):
            if key not in _map(new.get("subresources")):
                yield f"subresource {key} of {name}"


def _lost_fields(path: str, old: Document, new: Document) -> Iterator[str]:
    if new.get("type") not in (None, old.get("type")):
        yield path
        return
    if new.get(_KEEPS_UNKNOWN) and not {"properties", "items", "additionalProperties"} & new.keys():
        return
    if old.get(_KEEPS_UNKNOWN) and not new.get(_KEEPS_UNKNOWN):
        yield f"{path}.*"
    for key, field in _map(old.get("properties")).items():
        successor = _map(new.get("properties")).get(key, new.get("additionalProperties"))
        if successor is not None:
            yield from _lost_fields(f"{path}.{key}", _map(field), _map(successor))
        # The API server keeps these three whatever the schema says.
        elif not new.get(_KEEPS_UNKNOWN) and (
            path or key not in ("apiVersion", "kind", "metadata")
        ):
            yield f"{path}.{key}"
    for key, step in (("items", "[*]"), ("additionalProperties", ".*")):
        if old.get(key) and new.get(key):
            yield from _lost_fields(path + step, _map(old[key]), _map(new[key]))
        elif old.get(key) and not new.get(_KEEPS_UNKNOWN):
            yield path + step


def _versions(definition: Document) -> dict[str, Document]:
    listed = value_at(definition, "spec.versions")
    versions = map(_map, listed if isinstance(listed, list) else ())
    return {str(each.get("name")): each for each in versions}


def _map(value: Any) -> Document:
    return value if isinstance(value, dict) else {}
