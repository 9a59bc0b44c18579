"""Stores what is kept of one resource's objects, up to the limits."""

from typing import Any, NamedTuple

import orjson

from adapters.mongo.store import Store
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.kubernetes.masking import Masking
from entities.mirror.descriptor import NAMESPACE, Source
from entities.mirror.observation import ObjectKey, Observation, object_key
from entities.mirror_rules.keeping import MAX_CONDITIONS, MAX_VALUES, Keeping
from entities.mirror_rules.resource import FOR_VIEWERS, MAX_VALUE_LENGTH, RESOURCE, RESOURCES
from entities.records.kind import NAME
from services.reconcilers.mirror.objects import MirroredObjects
from services.reconcilers.mirror_rules.report import Report
from services.reconcilers.runtime.job import Job

MAX_OBJECTS = 10_000
MAX_BYTES = 32 * 2**20


class Reading(NamedTuple):
    """How a resource's objects are read. A change of any part needs a new list."""

    source: Source
    keeping: Keeping
    is_for_viewers: bool


class _Sizes:
    def __init__(self) -> None:
        self._by_key: dict[ObjectKey, int] = {}
        self.total = 0

    def __len__(self) -> int:
        return len(self._by_key)

    def add(self, key: ObjectKey, size: int) -> None:
        self._by_key[key] = size
        self.total += size

    def discard(self, key: ObjectKey) -> None:
        self.total -= self._by_key.pop(key, 0)


class CappedObjects(MirroredObjects):
    """An object that is stored keeps its place. The others are left out until there is room."""

    def __init__(
        self,
        store: Store,
        job: Job[ClusterRecord],
        masking: Masking,
        reading: Reading,
        report: Report,
    ) -> None:
        super().__init__(store, job, RESOURCES, masking, reading.source)
        self._scope[RESOURCE] = self.source.qualified_resource
        self._keeping, self._report = reading.keeping, report
        self._shared = {
            RESOURCE: self.source.qualified_resource,
            FOR_VIEWERS: reading.is_for_viewers,
            "mirrorId": report.id,
            "readAs": f"{self.source.api_version}/{self.source.kind}",
        }
        self._start_counting()

    def _start_counting(self) -> None:
        self._kept, self._left_out = _Sizes(), _Sizes()
        self._truncated: set[ObjectKey] = set()
        self._is_far_over = False
        """Whether more were left out than are remembered."""

    @property
    def limits_reached(self) -> str:
        parts = []
        if self._left_out or self._is_far_over:
            parts.append(
                f"Objects are left out: a cluster stores {MAX_OBJECTS:,} of a resource, and "
                f"{MAX_BYTES / 2**20:g} MiB."
            )
        if self._truncated:
            parts.append(
                f"Objects with `isTruncated` lack values: each keeps {MAX_VALUES} values of "
                f"{MAX_VALUE_LENGTH:,} characters, and {MAX_CONDITIONS} conditions and columns."
            )
        return " ".join(parts)

    @property
    def has_room_for_all(self) -> bool:
        """For all that were left out."""
        left_out = self._left_out
        return (
            bool(left_out) and not self._is_far_over and self._fits(len(left_out), left_out.total)
        )

    @property
    def has_room_for_more(self) -> bool:
        if not self._left_out:
            return self._is_far_over
        return self._fits(1, self._left_out.total // len(self._left_out))

    async def begin_list(self) -> None:
        self._start_counting()
        for each in await self._records.documents(self._scope, (NAME, NAMESPACE, "size")):
            self._kept.add(object_key(each), each["size"])
        await super().begin_list()

    async def end_list(self) -> None:
        for key in self._unlisted:
            self._kept.discard(key)
        await super().end_list()

    def _observe(self, key: ObjectKey, raw: Document | None) -> Observation | None:
        self._kept.discard(key)
        self._left_out.discard(key)
        self._truncated.discard(key)
        if raw is None:
            return None
        kept = self._keeping.of(raw)
        size = len(orjson.dumps(kept))
        if self._fits(1, size):
            self._kept.add(key, size)
            self._truncated |= {key} if kept["isTruncated"] else set()
            return super()._observe(key, kept | self._shared | {"size": size})
        if len(self._left_out) < MAX_OBJECTS:
            self._left_out.add(key, size)
        else:
            self._is_far_over = True
        return None

    def _fits(self, objects: int, size: int) -> bool:
        return len(self._kept) + objects <= MAX_OBJECTS and self._kept.total + size <= MAX_BYTES

    async def _replace(self, records: list[Any], removed: list[str]) -> None:
        account = self._cluster.account_name
        await self._report.write(
            lambda tx: tx.records(RESOURCES, account).replace(records, removing=removed),
            {"objects": len(self._kept), "bytes": self._kept.total},
        )
