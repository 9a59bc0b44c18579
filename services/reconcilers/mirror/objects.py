"""Writes one kind of a cluster's objects to the store. What has not changed is not written."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from adapters.mongo.store import Store
from adapters.telemetry.metrics import MIRROR_WRITE_SECONDS
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.kubernetes.masking import Masking
from entities.mirror.descriptor import NAMESPACE, MirroredKind, MirroredRecord, Source
from entities.mirror.observation import COMPARED_FIELDS, ObjectKey, Observation, object_key
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.timing import TIMING
from services.reconcilers.runtime.job import Job

_DELETES_AT_ONCE = 500


class MirroredObjects:
    def __init__(
        self,
        store: Store,
        job: Job[ClusterRecord],
        kind: MirroredKind[Any],
        masking: Masking,
        source: Source | None = None,
    ) -> None:
        self.source = source or kind.sources[0]
        self._job, self._kind, self._cluster = job, kind, job.record
        self._masking = masking
        self._records = store.records(kind, job.record.account_name)
        self._scope = {"clusterName": job.record.metadata.name}
        if len(kind.sources) > 1:
            self._scope["kind"] = self.source.kind
        self._unlisted: dict[ObjectKey, Document] = {}

    async def begin_list(self) -> None:
        self._unlisted = await self._stored(self._scope)

    async def take_page(self, objects: list[Document]) -> None:
        listed = {object_key(each): each for each in objects}
        await self._write(listed, self._unlisted)
        for key in listed:
            self._unlisted.pop(key, None)

    async def end_list(self) -> None:
        gone, self._unlisted = [each["id"] for each in self._unlisted.values()], {}
        for start in range(0, len(gone), _DELETES_AT_ONCE):
            await self._replace([], gone[start : start + _DELETES_AT_ONCE])

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        if changes:
            started = time.monotonic()
            where = {
                NAME: In([name for _, name in changes]),
                NAMESPACE: In({namespace for namespace, _ in changes}),
            }
            await self._write(changes, await self._stored(self._scope | where))
            # A list that is under way must not bring a deleted record back.
            for key in (key for key, raw in changes.items() if raw is None):
                self._unlisted.pop(key, None)
            MIRROR_WRITE_SECONDS.observe(time.monotonic() - started, self.source.check)

    async def _stored(self, where: Document) -> dict[ObjectKey, Document]:
        found = await self._records.documents(where, COMPARED_FIELDS)
        return {object_key(each): each for each in found}

    async def _write(
        self, changes: Mapping[ObjectKey, Document | None], known: Mapping[ObjectKey, Document]
    ) -> None:
        records, removed = [], []
        resumed = time.monotonic()
        for key, raw in changes.items():
            if time.monotonic() - resumed >= TIMING.mirror_blocking:
                await asyncio.sleep(0)
                resumed = time.monotonic()
            seen = self._observe(key, raw)
            stored = known.get(key)
            if stored and not (seen and seen.is_same_object(stored)):
                removed.append(stored["id"])
                stored = None
            if seen and not (stored and seen.equals(stored)):
                records.append(seen.record(self._cluster, stored))
        if records or removed:
            await self._replace(records, removed)

    def _observe(self, key: ObjectKey, raw: Document | None) -> Observation | None:
        return Observation.of(self._kind, raw, self._masking, self.source) if raw else None

    async def _replace(self, records: list[MirroredRecord], removed: list[str]) -> None:
        account = self._cluster.account_name
        await self._job.write(
            lambda tx: tx.records(self._kind, account).replace(records, removing=removed)
        )
