"""A team's rules for its clusters. Change this file to make the plugin your own.

Parameters:
    allowedRegions     comma-separated; any region if it is empty
    requiredLabels     comma-separated label keys
    defaultTtlSeconds  the lifetime of a new cluster that asks for none
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Cluster = dict[str, Any]

_LIFETIME = "defaultTtlSeconds"
_KNOWN = ("allowedRegions", "requiredLabels", _LIFETIME)
_SECONDS = re.compile(r"[1-9][0-9]{0,7}")


@dataclass(frozen=True)
class Breach:
    path: tuple[str, ...]
    value: str
    message: str


class Policy:
    """The rules for one cluster, from this plugin's entry in its `spec.plugins`."""

    def __init__(self, cluster: Cluster, plugin_name: str) -> None:
        self._cluster = cluster
        self._parameters: dict[str, str] = {}
        self._entry: tuple[str, ...] = ()
        for index, entry in enumerate(cluster["spec"].get("plugins", ())):
            if entry["name"] == plugin_name:
                self._parameters = entry.get("parameters", {})
                self._entry = ("spec", "plugins", str(index), "parameters")

    def defaults(self) -> list[dict[str, Any]]:
        """A JSON Patch. Only a stored cluster has an id, and `ttlSeconds: 0` asks for no expiry."""
        lifetime = self._parameters.get(_LIFETIME, "")
        if self._cluster.keys() & {"id", "expiresAt", "ttlSeconds"}:
            return []
        if not _SECONDS.fullmatch(lifetime):
            return []
        return [{"op": "add", "path": "/ttlSeconds", "value": int(lifetime)}]

    def breaches(self, since: Cluster | None = None) -> list[Breach]:
        """A cluster that is older than a rule can still be changed, as long as it gets no worse."""
        old = [*self._of_region(since), *self._of_labels(since)] if since else []
        new = [*self._of_region(self._cluster), *self._of_labels(self._cluster)]
        return [*self._of_parameters(), *(each for each in new if each not in old)]

    def _of_parameters(self) -> Iterator[Breach]:
        for key, value in self._parameters.items():
            if key not in _KNOWN:
                yield Breach((*self._entry, key), value, f"is not one of {', '.join(_KNOWN)}")
            elif key == _LIFETIME and value and not _SECONDS.fullmatch(value):
                yield Breach((*self._entry, key), value, "must be from 1 to 99999999")

    def _of_region(self, cluster: Cluster) -> Iterator[Breach]:
        spec, allowed = cluster["spec"], self._listed("allowedRegions")
        provider = spec["cloudProvider"]
        # A hosted cluster has no region.
        region = spec.get(provider, {}).get("region")
        if allowed and region and region not in allowed:
            message = f"must be one of {', '.join(allowed)}"
            yield Breach(("spec", provider, "region"), region, message)

    def _of_labels(self, cluster: Cluster) -> Iterator[Breach]:
        labels = cluster["metadata"].get("labels", {})
        for key in self._listed("requiredLabels"):
            if not labels.get(key):
                yield Breach(("metadata", "labels", key), "", "is a required label")

    def _listed(self, parameter: str) -> list[str]:
        return self._parameters.get(parameter, "").replace(",", " ").split()
