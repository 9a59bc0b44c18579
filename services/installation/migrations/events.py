"""The migration that hides from guests the events of the clusters that 0.1.0 removed."""

from adapters.mongo.store import Store
from entities.events.event import AUDIT, CLUSTER_KIND, AuditAction
from services.events.timeline import hide_from_guests


async def hide_removed_clusters(store: Store) -> None:
    removals = {"subjectKind": CLUSTER_KIND, "action": AuditAction.REMOVED}
    fields = ("accountName", "displayName", "creationTime")
    for each in await store.across_accounts(AUDIT, removals, fields):
        await hide_from_guests(store, *(each[field] for field in fields))
