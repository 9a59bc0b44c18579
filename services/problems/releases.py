"""A release of ours reports through its `HelmRelease`, so its installed copy is left out."""

from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import value_at
from entities.mirror.descriptor import NAMESPACE
from entities.problems.finding import Finding
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME
from entities.releases.release import RELEASES

_IDENTITY = ("id", CLUSTER_NAME, NAMESPACE, "spec.releaseName")


async def without_our_releases(store: Store, scope: Scope, found: list[Finding]) -> list[Finding]:
    ids = {each.release_id for each in found if each.release_id}
    if not ids:
        return found
    records = await store.records(RELEASES, scope).documents({"_id": In(ids)}, _IDENTITY)
    ours = {tuple(value_at(each, path) for path in _IDENTITY) for each in records}
    return [
        it for it in found if (it.release_id, it.cluster_name, it.namespace, it.name) not in ours
    ]
