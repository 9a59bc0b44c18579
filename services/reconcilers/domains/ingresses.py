"""Keeps a domain entry for each host of a cluster's Ingresses.

An entry that a caller or another cluster holds is left alone, and taken up once it is free.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.clusters.cluster import ClusterRecord
from entities.domains.domain import DOMAINS, DomainEntry
from entities.mirror.ingresses import INGRESSES
from entities.mirror.observation import ObjectKey, object_key
from entities.names import host_name
from entities.records.conditions import In, any_of
from services.reconcilers.runtime.job import Job
from services.records.records import envelope_in


class IngressDomains:
    source = INGRESSES.sources[0]

    def __init__(self, store: Store, job: Job[ClusterRecord]) -> None:
        self._store, self._job, self._cluster = store, job, job.record
        self._hosts: dict[ObjectKey, set[str]] = {}
        self._listed: dict[ObjectKey, set[str]] = {}
        self.lacks_hosts = False
        """Whether one of the hosts belonged to somebody else at the last check."""

    async def begin_list(self) -> None:
        self._listed = {}

    async def take_page(self, objects: list[Document]) -> None:
        self._listed |= {object_key(each): _hosts_of(each) for each in objects}

    async def end_list(self) -> None:
        self._hosts = self._listed
        await self._sync()

    async def take_changes(self, changes: Mapping[ObjectKey, Document | None]) -> None:
        for key, ingress in changes.items():
            if ingress:
                self._hosts[key] = _hosts_of(ingress)
            else:
                self._hosts.pop(key, None)
        if changes:
            await self._sync()

    async def claim_freed_hosts(self) -> None:
        if self._hosts:
            await self._sync()

    async def _sync(self) -> None:
        async def write(tx: Store) -> None:
            entries, removed = await self._differences(tx)
            await tx.records(DOMAINS, self._cluster.account_name).replace(entries, removing=removed)

        if any(await self._differences(self._store)):
            await self._job.write(write)

    async def _differences(self, store: Store) -> tuple[list[DomainEntry], list[str]]:
        wanted = defaultdict(list)
        for (namespace, name), hosts in sorted(self._hosts.items()):
            for host in hosts:
                wanted[host].append(f"{namespace}/{name}")
        where = any_of({"clusterName": self._cluster.metadata.name}, {"domainName": In(wanted)})
        entries: list[DomainEntry] = []
        removed: list[str] = []
        lacks_hosts = False
        for entry in await store.records(DOMAINS, self._cluster.account_name).all(where):
            ingresses = wanted.pop(entry.domain_name, None)
            if entry.cluster_id != self._cluster.id or not entry.ingresses:
                lacks_hosts |= ingresses is not None
                continue
            if ingresses is None:
                removed.append(entry.id)
            elif ingresses != entry.ingresses:
                entries.append(entry.model_copy(update={"ingresses": ingresses}))
        self.lacks_hosts = lacks_hosts
        return entries + [self._new_entry(*each) for each in sorted(wanted.items())], removed

    def _new_entry(self, host: str, ingresses: list[str]) -> DomainEntry:
        envelope = envelope_in(self._cluster, host)
        return DomainEntry(**envelope, domain_name=host, ingresses=ingresses)


def _hosts_of(ingress: Document) -> set[str]:
    named = [rule.get("host") for rule in value_at(ingress, "spec.rules") or ()]
    named += [
        host for tls in value_at(ingress, "spec.tls") or () for host in tls.get("hosts") or ()
    ]
    hosts = set()
    for host in filter(None, named):
        with suppress(ValueError):
            hosts.add(host_name(host))
    return hosts
