"""The objects of a manifest at their addresses in a cluster, and writes to them in Helm's name."""

import asyncio
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import quote

from cachetools import LRUCache

from adapters.helm.client_side import merge_patch
from adapters.helm.discovery import api_root, served_kinds
from adapters.helm.errors import HelmError
from adapters.helm.field_managers import HELM_MANAGER
from adapters.kubernetes import Failure, KubeClient, segment
from entities.base import Document, value_at
from entities.records.status import ResourceRef
from entities.releases.rendered import ManifestObject, api_group, manifest_objects

_KEPT_MANIFESTS = 2


@dataclass(frozen=True)
class Target:
    ref: ResourceRef
    path: str
    """Empty if the cluster does not serve the kind."""
    body: Document = field(repr=False)
    client: KubeClient

    @property
    def identity(self) -> tuple[str, ...]:
        return self.ref.kind, self.ref.namespace, self.ref.name, api_group(self.ref)

    async def read(self) -> Document | None:
        return await self.client.find(self.path) if self.path else None

    async def create(self) -> Document:
        return await self.client.create(
            self.path.rpartition("/")[0], self.body, manager=HELM_MANAGER
        )

    async def apply(self, body: Document, *, dry_run: bool = False) -> Document:
        """Server-side, taking over the fields of other managers."""
        return await self.client.apply(self.path, body, dry_run=dry_run, manager=HELM_MANAGER)

    async def patch(self, live: Document, wanted: Document, *, dry_run: bool = False) -> Document:
        """Client-side. The cluster refuses it if the object has changed since it was `live`."""
        patch = merge_patch(live, wanted)
        if not dry_run:
            patch = at_version_of(live, patch)
        return await self.client.patch(self.path, patch, dry_run=dry_run, manager=HELM_MANAGER)


class Targets:
    """For one piece of work on a release, which reads the same few manifests many times."""

    def __init__(self, client: KubeClient, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._parsed = LRUCache[str, list[ManifestObject]](_KEPT_MANIFESTS)
        self._served: dict[str, dict[str, Document]] = {}

    async def of(self, manifest: str, tolerated: tuple[Failure, ...] = ()) -> list[Target]:
        """Their bodies are shared, and must not be altered."""
        objects, kinds = await self._objects(manifest), defaultdict(set)
        for each in objects:
            kinds[each.ref.api_version].add(each.ref.kind)
        for version, wanted in kinds.items():
            # A kind that was not served may have got its CRD since.
            if not wanted <= self._served.get(version, {}).keys():
                self._served[version] = await served_kinds(self._client, version, tolerated)
        return [_target(self._client, it, self._served[it.ref.api_version]) for it in objects]

    async def _objects(self, manifest: str) -> list[ManifestObject]:
        if (objects := self._parsed.get(manifest)) is None:
            try:
                objects = await asyncio.to_thread(manifest_objects, manifest, self._namespace)
            except ValueError as error:
                raise HelmError(f"the release's manifest {error}") from None
            self._parsed[manifest] = objects
        return objects


async def targets_of(client: KubeClient, manifest: str, namespace: str) -> list[Target]:
    return await Targets(client, namespace).of(manifest)


def with_metadata(body: Document, **additions: Document) -> Document:
    """A copy with further `labels` or `annotations`, to be sent to the object's own path."""
    metadata = {key: each for key, each in body["metadata"].items() if key != "namespace"}
    for key, added in additions.items():
        own = metadata.get(key)
        metadata[key] = (own if isinstance(own, dict) else {}) | added
    return body | {"metadata": metadata}


def at_version_of(live: Document, body: Document) -> Document:
    version = {"resourceVersion": value_at(live, "metadata.resourceVersion")}
    return body | {"metadata": body.get("metadata", {}) | version}


def as_stored(body: Document) -> Document:
    """With a Secret's `stringData` under `data`, where the API server puts it."""
    texts, data = body.get("stringData"), body.get("data") or {}
    is_secret = (body.get("apiVersion"), body.get("kind")) == ("v1", "Secret")
    if not (is_secret and isinstance(texts, dict) and isinstance(data, dict)):
        return body
    encoded = {
        key: b64encode(text.encode(errors="replace")).decode() if isinstance(text, str) else text
        for key, text in texts.items()
    }
    blanks = {key: "" for key, text in texts.items() if text is None}
    rest = {key: each for key, each in body.items() if key != "stringData"}
    return rest | {"data": data | encoded | blanks}


def _target(client: KubeClient, subject: ManifestObject, kinds: dict[str, Document]) -> Target:
    ref, kind = subject.ref, kinds.get(subject.ref.kind)
    if kind is None:
        return Target(ref, "", subject.body, client)
    if not kind.get("namespaced"):
        ref = ref.model_copy(update={"namespace": ""})
    scope = f"/namespaces/{segment(ref.namespace)}" if ref.namespace else ""
    path = f"{api_root(ref.api_version)}{scope}/{quote(str(kind['name']))}/{segment(ref.name)}"
    return Target(ref, path, subject.body, client)
