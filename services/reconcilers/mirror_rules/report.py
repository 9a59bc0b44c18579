"""Keeps a `ResourceMirror` record, and lets objects be stored only while that is wanted."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Self

from adapters.mongo.store import Store
from entities.base import Document, now
from entities.clusters.cluster import ClusterRecord
from entities.errors import Conflict
from entities.mirror_rules.resource_mirror import (
    RESOURCE_MIRRORS,
    ResourceMirror,
    ResourceMirrorState,
)
from entities.mirror_rules.rule import Wanted
from entities.records.kind import CLUSTER_NAME
from services.reconcilers.mirror.findings import LISTING
from services.reconcilers.mirror_rules.removal import remove_mirror
from services.reconcilers.runtime.job import Job
from services.records.records import envelope_in


class Removed(Conflict):
    """A rule's reconciler has removed the record, by rules or labels newer than ours."""


class Report:
    def __init__(self, store: Store, job: Job[ClusterRecord], mirror: ResourceMirror) -> None:
        self._store, self._job, self.id = store, job, mirror.id
        self._this = {"_id": mirror.id, "markedForDeletion": False}
        self._stored, self._unstored = mirror.document(), Document()
        self._changed = asyncio.Event()

    @classmethod
    async def open(
        cls, store: Store, job: Job[ClusterRecord], resource: str, wanted: Wanted
    ) -> Self:
        cluster, account = job.record, job.record.account_name
        key = {CLUSTER_NAME: cluster.metadata.name, "resource": resource}
        mirror = await store.records(RESOURCE_MIRRORS, account).get(key)
        if mirror and mirror.holds_more_than(wanted):
            await remove_mirror(store, mirror)
            mirror = None
        if mirror is None:
            mirror = new = ResourceMirror(
                **envelope_in(cluster, resource), resource=resource, rules=wanted.rules
            )
            await job.write(lambda tx: tx.records(RESOURCE_MIRRORS, account).insert(new))
        report = cls(store, job, mirror)
        report.say(ResourceMirrorState.CATCHING_UP, LISTING)
        report.note({"fields": sorted(wanted.fields)})
        await report.publish()
        return report

    @property
    def state(self) -> ResourceMirrorState:
        return ResourceMirrorState((self._stored | self._unstored)["state"])

    def say(self, state: ResourceMirrorState, message: str = "") -> None:
        self.note({"state": state, "message": message})

    def note(self, fields: Document) -> None:
        known = self._stored | self._unstored
        if changes := {key: it for key, it in fields.items() if known.get(key) != it}:
            self._unstored |= changes
            self._changed.set()

    async def keep_publishing(self) -> None:
        while True:
            await self._changed.wait()
            await self.publish()

    async def publish(self) -> None:
        self._changed.clear()
        if self._unstored:
            # A new version wakes the reconcilers of the rules.
            version = {"recordVersion": self._stored["recordVersion"] + 1, "updateTime": now()}
            fields, self._unstored = self._unstored | version, {}
            self._stored |= fields
            await self._job.write(lambda tx: self._set(tx, fields))

    async def write(self, change: Callable[[Store], Awaitable[None]], usage: Document) -> None:
        async def guarded(tx: Store) -> None:
            await self._set(tx, usage)
            await change(tx)

        await self._job.write(guarded)
        self._stored |= usage

    async def verify(self) -> None:
        mirrors = self._store.records(RESOURCE_MIRRORS, self._job.record.account_name)
        if not await mirrors.documents(self._this, ["_id"]):
            raise Removed("The resource is no longer mirrored.")

    async def _set(self, tx: Store, fields: Document) -> None:
        mirrors = tx.records(RESOURCE_MIRRORS, self._job.record.account_name)
        if not await mirrors.set(self._this, fields):
            raise Removed("The resource is no longer mirrored.")
