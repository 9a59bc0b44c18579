"""Steering a fleet release's rollout."""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.events.event import AuditAction
from entities.fleet_releases.fleet_release import FLEET_RELEASES, FleetRelease
from entities.records.kind import CLUSTER_NAME
from entities.releases.release import RELEASES
from services.hosted_clusters.hosting import require_may_install
from services.rollouts.steering import Control, steer_rollout


async def steer(
    store: Store, caller: Caller, name: str, action: AuditAction, control: Control
) -> Document:
    caller.require(Action.CHANGE_FLEET_RELEASE)
    return await steer_rollout(
        store, caller, FLEET_RELEASES, name, action, control, require_its_clusters
    )


async def require_its_clusters(tx: Store, caller: Caller, fleet: FleetRelease) -> None:
    if fleet.is_operators:
        owned = await tx.records(RELEASES, fleet.account_name).documents(
            fleet.owned, [CLUSTER_NAME]
        )
        named = {each.cluster_name for each in fleet.status.rollout.clusters}
        await require_may_install(tx, caller, *named, *(each[CLUSTER_NAME] for each in owned))
