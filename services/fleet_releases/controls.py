"""Steering a fleet release's rollout."""

from collections.abc import Callable

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.events.event import AuditAction
from entities.fleet_releases.fleet_release import FLEET_RELEASES, FleetRelease
from entities.records.kind import CLUSTER_NAME, NAME
from entities.releases.release import RELEASES
from entities.rollouts.progress import RolloutProgress
from services.hosted_clusters.hosting import require_may_install
from services.records import records


async def steer(
    store: Store,
    caller: Caller,
    name: str,
    action: AuditAction,
    control: Callable[[RolloutProgress], str | None],
) -> Document:
    """`control` is one of `entities.rollouts.controls`."""
    caller.require(Action.CHANGE_FLEET_RELEASE)

    async def change(tx: Store) -> Document:
        before = await records.load_for_update(tx, caller, FLEET_RELEASES, {NAME: name}, None)
        if action is not AuditAction.PAUSE:
            await require_its_clusters(tx, caller, before)
        after = before.model_copy(deep=True)
        if (message := control(after.status.rollout)) is None:
            return before.document()
        return await store_with_event(tx, caller, before, after, action, message)

    return await store.transaction(change)


async def store_with_event(
    tx: Store,
    caller: Caller,
    before: FleetRelease,
    after: FleetRelease,
    action: AuditAction,
    message: str,
) -> Document:
    """Only its status has changed, but a new version makes its reconciler start anew."""
    after = after.revised(caller.author)
    await tx.records(FLEET_RELEASES, caller.scope).save(before, after)
    await records.audit(tx, caller, action, FLEET_RELEASES, after.document(), message=message)
    return after.document()


async def require_its_clusters(tx: Store, caller: Caller, fleet: FleetRelease) -> None:
    if fleet.is_operators:
        owned = await tx.records(RELEASES, fleet.account_name).documents(
            fleet.owned, [CLUSTER_NAME]
        )
        named = {each.cluster_name for each in fleet.status.rollout.clusters}
        await require_may_install(tx, caller, *named, *(each[CLUSTER_NAME] for each in owned))
