"""A restored expiry may have been extended after the backup, so it deletes nothing by itself."""

from functools import partial

from adapters.mongo.store import Store
from entities.base import Document
from entities.built_clusters.cluster import BUILT_CLUSTERS, EXPIRY_HELD
from entities.events.event import AuditAction
from entities.records.conditions import Not
from services.access.tokens import LOCAL_OPERATOR
from services.records import records

_NOTICE = (
    "Its expiry comes from a backup and may have been extended since, so it is held. Set a new "
    "one, or delete the cluster."
)


async def hold_expiries(store: Store) -> None:
    where = {"expiresAt": Not(None), "markedForDeletion": False}
    for each in await store.across_accounts(BUILT_CLUSTERS, where, ("accountName", "expiresAt")):
        await _set(store, each, each["expiresAt"])


async def release_expiries(store: Store) -> None:
    for each in await store.across_accounts(BUILT_CLUSTERS, EXPIRY_HELD, ("accountName",)):
        await _set(store, each, None)


async def announce_held_expiries(store: Store) -> None:
    """On each cluster's timeline."""

    async def announce(cluster: Document, tx: Store) -> None:
        action = AuditAction.UPDATE
        await records.audit(
            tx, LOCAL_OPERATOR, action, BUILT_CLUSTERS, cluster, ["expiryHeld"], message=_NOTICE
        )

    for each in await store.across_accounts(BUILT_CLUSTERS, EXPIRY_HELD):
        await store.transaction(partial(announce, each))


async def _set(store: Store, cluster: Document, expiry: object) -> None:
    clusters = store.records(BUILT_CLUSTERS, cluster["accountName"])
    await clusters.set({"_id": cluster["_id"]}, {"heldExpiry": expiry})
