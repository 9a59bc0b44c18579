"""Applying an admission plugin's JSON Patch to a cluster.

Only the patched document is validated, not the individual operations.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import jsonpatch
import orjson

from entities.admission.answers import is_too_deep, parsed
from entities.admission.definition import Definition
from entities.admission.plugin import AdmissionPlugin, PluginFault, faults_of_choice
from entities.base import Document, value_at
from entities.built_clusters.inputs import ClusterIn
from entities.errors import BadInput
from entities.names import some_of
from entities.validation import validated

MAX_PATCH_BYTES = 512 * 1024
MAX_OPERATIONS = 1000
_IDENTITY = ("metadata.name", "metadata.namespace", "spec.cloudProvider", "apiVersion", "kind")
_EXPIRY = ("expiresAt", "ttlSeconds")
_MAX_NAMED, _MAX_PATH_LENGTH = 5, 200


def patched(
    definition: Definition,
    shown: Document,
    patch: bytes,
    name: str,
    registered: Mapping[str, AdmissionPlugin],
) -> tuple[Definition, list[str]]:
    """The definition after a plugin's patch of `shown`, and the paths that changed."""
    result = _applied(name, shown, patch)
    if not (changed := list(_differences(shown, result))):
        return definition, []
    _require_allowed(name, definition, shown, result)
    try:
        cluster = validated(ClusterIn, _with_one_expiry(definition, shown, result))
        known = cluster.model_dump(mode="json")
        if unknown := list(_unknown_paths(result, known | definition.envelope)):
            raise PluginFault(name, f"patched {_named(unknown)}, which a request cannot set")
        _without_what_was_only_shown(cluster, definition, registered[name])
        listed = cluster.spec.plugins or []
        BadInput.raise_for(faults_of_choice(listed, definition.plugins, registered))
    except BadInput as error:
        reasons = _named([str(BadInput([each])) for each in error.violations])
        raise PluginFault(name, f"sent a patch that spoils the cluster ({reasons})") from None
    if gone := {each.name for each in definition.plugins} - {each.name for each in listed}:
        raise PluginFault(name, f"may not remove {_named(sorted(gone))} from spec.plugins")
    return definition.of(cluster), changed


def _applied(name: str, shown: Document, patch: bytes) -> Document:
    operations = parsed(name, "patch", patch, MAX_PATCH_BYTES) if patch else None
    if operations is None:
        return shown
    if not isinstance(operations, list) or len(operations) > MAX_OPERATIONS:
        shape = f"a list of up to {MAX_OPERATIONS} operations"
        raise PluginFault(name, f"sent a patch that is not {shape}")
    result, copied = copy.deepcopy(shown), 0
    for number, operation in enumerate(operations, 1):
        try:
            # Each copy can double the document.
            if operation["op"] == "copy":
                source = jsonpatch.JsonPointer(operation["from"]).resolve(result)
                copied += len(orjson.dumps(source))
            if copied <= MAX_PATCH_BYTES:
                result = jsonpatch.apply_patch(result, [operation], in_place=True)
        except Exception:
            # The library raises built-in errors too when an operation has the wrong shape.
            raise PluginFault(name, f"sent a patch whose operation {number} fails") from None
    if copied > MAX_PATCH_BYTES or is_too_deep([*_outside_status(result)]):
        raise PluginFault(name, "sent a patch that makes the cluster too large")
    if not isinstance(result, dict):
        raise PluginFault(name, "sent a patch that replaces the whole cluster")
    return result


def _outside_status(result: Any) -> Iterator[Any]:
    """The status is excluded, because its reports may already be at the depth limit."""
    if isinstance(result, dict):
        yield from (value for key, value in result.items() if key != "status")


def _require_allowed(name: str, definition: Definition, shown: Document, result: Document) -> None:
    def touched(*paths: str) -> list[str]:
        return [path for path in paths if value_at(shown, path) != value_at(result, path)]

    if fixed := touched(*_IDENTITY, *definition.envelope, "spec.cloudflareEnabled"):
        raise PluginFault(name, f"may not patch {_named(fixed)}")
    if touched(*_EXPIRY) and not definition.is_new:
        raise PluginFault(name, "may set an expiry only when a cluster is created")


def _with_one_expiry(definition: Definition, shown: Document, result: Document) -> Document:
    """The expiry that the patch set, in either form; otherwise the one that was asked for."""
    changed = {key: result.get(key) for key in _EXPIRY if result.get(key) != shown.get(key)}
    asked = definition.cluster.model_dump(include={"expires_at", "ttl_seconds"})
    return result | dict.fromkeys(_EXPIRY) | (changed or asked)


def _without_what_was_only_shown(
    cluster: ClusterIn, definition: Definition, plugin: AdmissionPlugin
) -> None:
    """Empty maps and registered parameters were filled in for the plugin; they are not stored."""
    before, after = definition.cluster.metadata, cluster.metadata
    after.labels = after.labels or (None if before.labels is None else {})
    after.annotations = after.annotations or (None if before.annotations is None else {})
    earlier = {use.name: use for use in definition.plugins}
    for use in cluster.spec.plugins or ():
        old, new = earlier.get(use.name), use.parameters or {}
        own = (old and old.parameters) or {}
        if old and use.name == plugin.name:
            seen = plugin.parameters_for(old)
            kept = {key: value for key, value in own.items() if key in new}
            new = kept | {key: value for key, value in new.items() if seen.get(key) != value}
        use.parameters = old.parameters if old and new == own else new or None


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}{key}.")
    elif old != new:
        yield path.removesuffix(".")


def _unknown_paths(given: Any, known: Any, path: str = "") -> Iterator[str]:
    """The paths that validation ignored."""
    if isinstance(given, dict) and isinstance(known, dict):
        for key, value in given.items():
            if key in known:
                yield from _unknown_paths(value, known[key], f"{path}{key}.")
            else:
                yield f"{path}{key}"
    elif isinstance(given, list) and isinstance(known, list):
        for index, pair in enumerate(zip(given, known, strict=False)):
            yield from _unknown_paths(*pair, f"{path}{index}.")


def _named(texts: list[str]) -> str:
    return some_of([text[:_MAX_PATH_LENGTH] for text in texts], _MAX_NAMED)
