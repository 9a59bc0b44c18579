"""Computes the object that results from Helm's client-side apply."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from adapters.helm.field_paths import counterparts, item_key
from entities.base import Document

# The lists that Kubernetes' strategic merge patch joins by key. It replaces the others.
_JOINED_LISTS = (
    "containers initContainers ephemeralContainers env ports volumes volumeMounts volumeDevices "
    "imagePullSecrets secrets hostAliases topologySpreadConstraints resourceClaims schedulingGates "
    "webhooks matchConditions variables"
)
_BUILT_IN_GROUPS = (
    "admissionregistration certificates coordination discovery flowcontrol.apiserver networking "
    "node rbac.authorization resource scheduling storage"
)


def patched(live: Document, old: Document, new: Document, *, as_upgrade: bool = False) -> Document:
    """`live` with all that `new` sets, and without what only `old` did.

    In an upgrade, Helm sends a custom resource only the fields that differ between the manifests.
    """
    group = str(new.get("apiVersion")).rpartition("/")[0]
    if "." not in group or group.removesuffix(".k8s.io") in _BUILT_IN_GROUPS.split():
        merge = _Merge(frozenset(_JOINED_LISTS.split()), skips_unchanged=False)
    else:
        merge = _Merge(frozenset(), skips_unchanged=as_upgrade)
    result: Document = merge.value(live, old, new)
    return result


@dataclass(frozen=True)
class _Merge:
    joined_lists: frozenset[str]
    skips_unchanged: bool

    def value(self, live: Any, old: Any, new: Any, name: str = "") -> Any:
        if self.skips_unchanged and old == new:
            return live
        if isinstance(new, dict):
            live, old = (each if isinstance(each, dict) else {} for each in (live, old))
            return self._map(live, old, new)
        if name in self.joined_lists and isinstance(new, list) and isinstance(live, list):
            return self._list(live, old if isinstance(old, list) else [], new)
        return new

    def _map(self, live: Document, old: Document, new: Document) -> Document:
        result = {key: each for key, each in live.items() if key not in old}
        for key, each in new.items():
            result[key] = self.value(live.get(key), old.get(key), each, key)
        return {key: each for key, each in result.items() if each is not None}

    def _list(self, live: list[Any], old: list[Any], new: list[Any]) -> list[Any]:
        """In the order of `new`. What others have added stays before the items that it precedes."""
        if item_key(live, old, new) is None:
            return new
        earlier, later = counterparts(live, old), counterparts(live, new)
        added = deque(at for at in range(len(live)) if earlier[at] is None and later[at] is None)
        items = []
        for item, at in zip(new, counterparts(new, live), strict=True):
            if at is None:
                items.append(item)
                continue
            while added and added[0] < at:
                items.append(live[added.popleft()])
            was = earlier[at]
            items.append(self.value(live[at], None if was is None else old[was], item))
        return items + [live[at] for at in added]


def merge_patch(live: Document, wanted: Document) -> Document:
    """The JSON merge patch that makes `wanted` of `live`."""
    patch: Document = dict.fromkeys(live.keys() - wanted.keys())
    for key, each in wanted.items():
        if each != live.get(key):
            both_maps = isinstance(each, dict) and isinstance(live.get(key), dict)
            patch[key] = merge_patch(live[key], each) if both_maps else each
    return patch
