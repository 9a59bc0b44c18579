"""What an account's rules ask of each cluster, beside what is mirrored there."""

from collections.abc import Collection
from dataclasses import dataclass

from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS, is_stale
from entities.mirror_rules.paths import is_within
from entities.mirror_rules.resource import RESOURCES
from entities.mirror_rules.resource_mirror import (
    CURRENT_STATES,
    RESOURCE_MIRRORS,
    ResourceMirror,
    ResourceMirrorState,
)
from entities.mirror_rules.rule import MIRROR_RULES, Wanted, wanted_in
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME, NAME

_OF_CLUSTERS = (NAME, "metadata.labels", "lastOnlineAt", "status.checks.connection")


@dataclass(frozen=True)
class Coverage:
    """Of one resource in one cluster. It is wanted, or stored, or both."""

    cluster: str
    resource: str
    is_online: bool
    wanted: Wanted | None
    mirror: ResourceMirror | None

    @property
    def state(self) -> ResourceMirrorState:
        mirror, fields = self.mirror, self.wanted.fields if self.wanted else ()
        if mirror is None or mirror.holds_more_than(self.wanted):
            return ResourceMirrorState.CATCHING_UP
        has_all = all(is_within(each, mirror.fields) for each in fields)
        return mirror.state if has_all else ResourceMirrorState.CATCHING_UP

    @property
    def is_stale(self) -> bool:
        return not (self.is_online and self.state in CURRENT_STATES)


async def coverage(
    store: Store,
    account: str,
    scope: Scope | None = None,
    cluster: str | None = None,
    resources: Collection[str] | None = None,
) -> list[Coverage]:
    """In the clusters that `scope` shows, by cluster and resource."""
    where: Document = {} if cluster is None else {CLUSTER_NAME: cluster}
    where |= {} if resources is None else {"resource": In(resources)}
    # Read first, so that none is judged by rules or labels older than itself.
    stored: dict[str, dict[str, ResourceMirror]] = {}
    for each in await store.records(RESOURCE_MIRRORS, account).all(where):
        stored.setdefault(each.cluster_name, {})[each.resource] = each
    rules = await store.records(MIRROR_RULES, account).all({})
    if not (rules or stored):
        return []
    named, found = {} if cluster is None else {NAME: cluster}, []
    for it in await store.records(CLUSTERS, scope or account).documents(named, _OF_CLUSTERS):
        name, is_online = value_at(it, NAME), not is_stale(it, RESOURCES.checks)
        wanted, mirrors = wanted_in(value_at(it, "metadata.labels"), rules), stored.get(name, {})
        found += [
            Coverage(name, resource, is_online, wanted.get(resource), mirrors.get(resource))
            for resource in wanted.keys() | mirrors.keys()
            if resources is None or resource in resources
        ]
    return sorted(found, key=lambda each: (each.cluster, each.resource))
