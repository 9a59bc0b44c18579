"""Turns Helm's Secrets, one for each revision, into one record for each release.

Only their metadata is listed and watched. A body is fetched if it is a release's latest and has
changed since it was stored, so listing again fetches none. Nothing is kept between changes.
"""

import asyncio
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from adapters.helm.summaries import as_release, revision_named, summary_of, version_of
from adapters.kubernetes import KubeClient, segment
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.clusters.cluster import ClusterRecord
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.installed_releases import INSTALLED_RELEASES
from entities.mirror.observation import ObjectKey, object_key
from entities.records.conditions import In
from entities.records.kind import NAME
from services.reconcilers.mirror.list_and_watch import Sink

_FETCHES_AT_ONCE = 8
_WRITES_AT_ONCE = 200


class _Revision(NamedTuple):
    number: int
    secret: Document
    """Without its data."""


class LatestRevisions:
    def __init__(self, store: Store, cluster: ClusterRecord, kube: KubeClient, inner: Sink) -> None:
        self.source = inner.source
        self._kube, self._inner = kube, inner
        self._records = store.records(INSTALLED_RELEASES, cluster.account_name)
        self._scope = {"clusterName": cluster.metadata.name}
        self._listed: dict[ObjectKey, _Revision] = {}

    async def begin_list(self) -> None:
        self._listed = {}

    async def take_page(self, objects: list[Document]) -> None:
        _keep_latest(self._listed, objects)

    async def end_list(self) -> None:
        listed, self._listed = list(self._listed.items()), {}
        await self._inner.begin_list()
        for start in range(0, len(listed), _WRITES_AT_ONCE):
            latest = dict(listed[start : start + _WRITES_AT_ONCE])
            found = await self._releases(latest, await self._stored(latest))
            await self._inner.take_page([each for each in found.values() if each])
        await self._inner.end_list()

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        changed = _keep_latest({}, filter(None, changes.values()))
        deleted = {
            ((namespace, named.release), named.revision)
            for (namespace, name), secret in changes.items()
            if secret is None and (named := revision_named(name))
        }
        stored = await self._stored({*changed, *(key for key, _ in deleted)})
        known = {key: each["status"]["revision"] for key, each in stored.items()}
        latest: dict[ObjectKey, _Revision | None] = {
            key: None for key, number in deleted if known.get(key) == number
        }
        latest |= {key: it for key, it in changed.items() if it.number >= known.get(key, 0)}
        await self._inner.take_changes(await self._releases(latest, stored))

    async def _stored(self, keys: Iterable[ObjectKey]) -> dict[ObjectKey, Document]:
        if not (keys := list(keys)):
            return {}
        where = {NAME: In({name for _, name in keys}), NAMESPACE: In({it for it, _ in keys})}
        found = await self._records.documents(
            self._scope | where, (NAME, NAMESPACE, "spec", "status")
        )
        return {object_key(each): each for each in found}

    async def _releases(
        self, latest: Mapping[ObjectKey, _Revision | None], stored: Mapping[ObjectKey, Document]
    ) -> dict[ObjectKey, Document | None]:
        """A release whose latest revision is not given is looked up."""
        found: dict[ObjectKey, Document | None] = {}
        waiting = iter(latest.items())

        async def work() -> None:
            for key, revision in waiting:
                found[key] = await self._release(key, revision, stored.get(key))

        workers = [asyncio.create_task(work()) for _ in range(min(len(latest), _FETCHES_AT_ONCE))]
        try:
            await asyncio.gather(*workers)
        finally:
            for each in workers:
                each.cancel()
        # An id is never reused for another release of the same name.
        await self._inner.take_changes(
            {key: None for key, it in found.items() if _is_installed_anew(it, stored.get(key))}
        )
        return found

    async def _release(
        self, key: ObjectKey, latest: _Revision | None, stored: Document | None
    ) -> Document | None:
        if latest and stored and stored["status"]["readFrom"] == version_of(latest.secret):
            return as_release(latest.secret, key[1], stored)
        release = await self._fetch(key, latest) if latest else None
        for earlier in [] if release else await self._revisions(key):
            if release := await self._fetch(key, earlier):
                break
        return release

    async def _fetch(self, key: ObjectKey, revision: _Revision) -> Document | None:
        """As a list of one, which needs no further right."""
        named = {"fieldSelector": f"metadata.name={revision.secret['metadata']['name']}"}
        found = [
            it async for it in self._kube.items(_path(key), {**self.source.selectors, **named})
        ]
        if not found:
            return None
        summary = await asyncio.to_thread(summary_of, found[0], revision.number)
        return as_release(found[0], key[1], summary)

    async def _revisions(self, key: ObjectKey) -> list[_Revision]:
        """The latest first."""
        pages = self._kube.list_pages(_path(key), self.source.selectors, metadata_only=True)
        found = [
            _Revision(named.revision, each)
            async for page in pages
            for each in page.items
            if (named := revision_named(each["metadata"]["name"])) and named.release == key[1]
        ]
        return sorted(found, key=lambda each: -each.number)


def _path(key: ObjectKey) -> str:
    return f"/api/v1/namespaces/{segment(key[0] or '')}/secrets"


def _keep_latest(
    latest: dict[ObjectKey, _Revision], secrets: Iterable[Document]
) -> dict[ObjectKey, _Revision]:
    for secret in secrets:
        namespace, name = object_key(secret)
        if namespace and (named := revision_named(name)):
            key = namespace, named.release
            if key not in latest or latest[key].number < named.revision:
                metadata = secret["metadata"] | {"annotations": None, "managedFields": None}
                latest[key] = _Revision(named.revision, {"metadata": metadata})
    return latest


def _is_installed_anew(release: Document | None, stored: Document | None) -> bool:
    if not (release and stored) or release["status"]["revision"] > stored["status"]["revision"]:
        return False
    before, after = (value_at(each, "status.firstDeployedAt") for each in (stored, release))
    return bool(before and after and after > before)
