"""Removes what was stored of one resource in one cluster."""

from adapters.mongo.store import Store
from entities.mirror_rules.resource import RESOURCE, RESOURCES
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS, ResourceMirror
from entities.records.kind import CLUSTER_NAME


async def remove_mirror(store: Store, mirror: ResourceMirror) -> None:
    """It can be repeated, and run twice at once: a successor's objects have another id."""
    account, this = mirror.account_name, {"_id": mirror.id}
    its = {CLUSTER_NAME: mirror.cluster_name, RESOURCE: mirror.resource, "mirrorId": mirror.id}
    await store.records(RESOURCE_MIRRORS, account).set(this, {"markedForDeletion": True})
    await store.records(RESOURCES, account).delete(its)
    await store.records(RESOURCE_MIRRORS, account).delete(this)
