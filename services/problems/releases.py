"""A release of ours that is not ready reports through its `HelmRelease`, so its installed copy is
left out. One that is ready has not yet noticed that somebody's own `helm upgrade` has failed."""

from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import value_at
from entities.mirror.descriptor import NAMESPACE
from entities.problems.finding import Finding
from entities.records.conditions import In, Not
from entities.records.kind import CLUSTER_NAME
from entities.releases.release import RELEASES

_IDENTITY = ("id", CLUSTER_NAME, NAMESPACE, "spec.releaseName")


async def without_our_releases(store: Store, scope: Scope, found: list[Finding]) -> list[Finding]:
    ids = {each.release_id for each in found if each.release_id}
    if not ids:
        return found
    where = {"_id": In(ids), "status.isReady": Not(True)}
    records = await store.records(RELEASES, scope).documents(where, _IDENTITY)
    ours = {tuple(value_at(each, path) for path in _IDENTITY) for each in records}
    return [
        it for it in found if (it.release_id, it.cluster_name, it.namespace, it.name) not in ours
    ]
