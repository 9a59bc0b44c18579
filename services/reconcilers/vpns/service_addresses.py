"""Gives each Service an address in its cluster's block, on its way to the mirror.

An address belongs to a namespace and a name, and is taken back only when that Service is known to
be gone. So it outlasts restarts and relists.
"""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Network

from adapters.mongo.store import Store
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.mirror.observation import ObjectKey, object_key
from entities.records.record import SYSTEM
from entities.vpns.service_address import (
    SERVICE_ADDRESSES,
    ServiceAddress,
    Target,
    free_addresses,
    target_of,
)
from services.reconcilers.mirror.list_and_watch import Sink
from services.reconcilers.runtime.job import Job


class ServiceAddresses:
    """Addresses are written first, so that no Service is seen without the one it gets."""

    def __init__(self, store: Store, job: Job[ClusterRecord], mirror: Sink) -> None:
        self.source = mirror.source
        self._store, self._job, self._cluster, self._mirror = store, job, job.record, mirror
        self._targets: dict[ObjectKey, Target] = {}
        self._knows_all = False

    async def begin_list(self) -> None:
        self._targets, self._knows_all = {}, False
        await self._mirror.begin_list()

    async def take_page(self, objects: list[Document]) -> None:
        await self._take({object_key(each): each for each in objects})
        await self._mirror.take_page(objects)

    async def end_list(self) -> None:
        self._knows_all = True
        await self._sync()
        await self._mirror.end_list()

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        await self._take(changes)
        await self._mirror.take_changes(changes)

    async def _take(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        before = dict(self._targets)
        for key, service in changes.items():
            if service and (target := target_of(service)):
                self._targets[key] = target
            else:
                self._targets.pop(key, None)
        if self._targets != before:
            await self._sync()

    async def _sync(self) -> None:
        # Only the holder of the cluster's lease writes these, so what was read still holds.
        account = self._cluster.account_name
        scope = {"clusterName": self._cluster.metadata.name}
        stored = await self._store.records(SERVICE_ADDRESSES, account).all(scope)
        kept = {(each.namespace, each.name): each for each in stored if self._keeps(each)}
        removed = list({each.id for each in stored} - {each.id for each in kept.values()})
        written = [
            claim.model_copy(update={"target": target})
            for key, claim in kept.items()
            if (target := self._targets.get(key, claim.target)) != claim.target
        ]
        if block := self._cluster.cluster_svc_cidr:
            waiting = [key for key in self._targets if key not in kept]
            free = free_addresses(block, {each.address for each in kept.values()})
            written += map(self._claim, waiting, free)
        if written or removed:
            await self._job.write(
                lambda tx: tx.records(SERVICE_ADDRESSES, account).replace(written, removing=removed)
            )

    def _keeps(self, claim: ServiceAddress) -> bool:
        block = self._cluster.cluster_svc_cidr
        if not block or IPv4Address(claim.address) not in IPv4Network(block):
            return False
        return not self._knows_all or (claim.namespace, claim.name) in self._targets

    def _claim(self, key: ObjectKey, address: str) -> ServiceAddress:
        namespace, name = key
        return ServiceAddress(
            account_name=self._cluster.account_name,
            display_name=name,
            created_by=SYSTEM,
            global_vpn_name=self._cluster.global_vpn,
            cluster_name=self._cluster.metadata.name,
            cluster_id=self._cluster.id,
            namespace=namespace or "",
            name=name,
            address=address,
            target=self._targets[key],
        )
