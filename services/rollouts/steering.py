"""Steering the rollout of a fleet release or a fleet upgrade."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias, TypeVar

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.events.event import AuditAction
from entities.fleet_releases.fleet_release import FleetRelease
from entities.fleet_upgrades.fleet_upgrade import FleetUpgrade
from entities.records.kind import NAME, Kind
from entities.rollouts.progress import RolloutProgress
from services.records import records

Owner = TypeVar("Owner", FleetRelease, FleetUpgrade)
Control: TypeAlias = Callable[[RolloutProgress], str | None]
"""One of `entities.rollouts.controls`."""


async def steer_rollout(
    store: Store,
    caller: Caller,
    kind: Kind[Owner],
    name: str,
    action: AuditAction,
    control: Control,
    require_its_clusters: Callable[[Store, Caller, Owner], Awaitable[None]],
) -> Document:
    """A pause changes no cluster, so it needs no right to them."""

    async def change(tx: Store) -> Document:
        before = await records.load_for_update(tx, caller, kind, {NAME: name}, None)
        if action is not AuditAction.PAUSE:
            await require_its_clusters(tx, caller, before)
        after = before.model_copy(deep=True)
        if (message := control(after.status.rollout)) is None:
            return before.document()
        return await store_with_event(tx, caller, kind, before, after, action, message)

    return await store.transaction(change)


async def store_with_event(
    tx: Store,
    caller: Caller,
    kind: Kind[Owner],
    before: Owner,
    after: Owner,
    action: AuditAction,
    message: str,
) -> Document:
    """Only its status has changed, but a new version makes its reconciler start anew."""
    after = after.revised(caller.author)
    await tx.records(kind, caller.scope).save(before, after)
    await records.audit(tx, caller, action, kind, after.document(), message=message)
    return after.document()
