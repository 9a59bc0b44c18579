"""Creating, changing, steering and deleting fleet upgrades.

Each needs the action that changing a cluster's version does, which no grant gives.
"""

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.errors import BadInput, violations_under
from entities.events.event import AuditAction
from entities.fleet_upgrades.fleet_upgrade import (
    FLEET_UPGRADES,
    FleetUpgrade,
    FleetUpgradeIn,
    FleetUpgradeSpec,
)
from entities.hosted_clusters.cluster import PROCESS_CLUSTERS
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.versions.table import VersionTable
from services.hosted_clusters.hosting import require_operator_for_processes
from services.records import records
from services.records.kinds import KindService
from services.rollouts.steering import Control, steer_rollout


async def create_fleet_upgrade(
    store: Store, versions: VersionTable, caller: Caller, wanted: FleetUpgradeIn
) -> Document:
    caller.require(Action.CHANGE_CLUSTER)
    fleet = FleetUpgrade(
        **records.envelope(caller, wanted.display_name or wanted.metadata.name, wanted.metadata),
        spec=_spec(versions, wanted, None),
        requested_by=caller.author,
        is_operators=caller.may(Action.USE_PROCESS_CLUSTER),
    )
    return await store.transaction(lambda tx: records.create(tx, caller, FLEET_UPGRADES, fleet))


async def update_fleet_upgrade(
    store: Store,
    versions: VersionTable,
    caller: Caller,
    wanted: FleetUpgradeIn,
    expected_version: int | None,
) -> Document:
    caller.require(Action.CHANGE_CLUSTER)

    async def update(tx: Store) -> Document:
        key, metadata = {NAME: wanted.metadata.name}, wanted.metadata
        before = await records.load_for_update(tx, caller, FLEET_UPGRADES, key, expected_version)
        after = before.model_copy(deep=True)
        after.display_name = wanted.display_name or before.display_name
        after.metadata = after.metadata.relabelled(metadata.labels, metadata.annotations)
        after.spec = _spec(versions, wanted, before.spec)
        if after.spec != before.spec:
            await _require_its_clusters(tx, caller, before)
            after.requested_by = caller.author
            after.is_operators = caller.may(Action.USE_PROCESS_CLUSTER)
        if _is_new_revision(before, after.spec):
            after.status.rollout.begin_revision()
        return await records.update(tx, caller, FLEET_UPGRADES, before, after)

    return await store.transaction(update)


async def steer(
    store: Store, caller: Caller, name: str, action: AuditAction, control: Control
) -> Document:
    caller.require(Action.CHANGE_CLUSTER)
    return await steer_rollout(
        store, caller, FLEET_UPGRADES, name, action, control, _require_its_clusters
    )


async def delete_fleet_upgrade(store: Store, caller: Caller, name: str) -> bool:
    caller.require(Action.CHANGE_CLUSTER)

    async def delete(tx: Store) -> None:
        if fleet := await tx.records(FLEET_UPGRADES, caller.scope).get({NAME: name}):
            await records.remove(tx, caller, FLEET_UPGRADES, fleet)

    await store.transaction(delete)
    return True


def _spec(
    versions: VersionTable, wanted: FleetUpgradeIn, stored: FleetUpgradeSpec | None
) -> FleetUpgradeSpec:
    with violations_under("upgrade.spec"):
        spec = wanted.spec.laid_over(stored)
        is_kept = stored is not None and stored.version == spec.version
        if not (is_kept or versions.components_of(spec.version)):
            raise BadInput.at(
                "version", f"must be of one of the series {', '.join(versions.built)}"
            )
    return spec


def _is_new_revision(before: FleetUpgrade, spec: FleetUpgradeSpec) -> bool:
    """Once it has ended, further clusters need the approvals again."""
    is_widened = spec.cluster_selector != before.spec.cluster_selector
    has_ended = before.status.rollout.has_completed
    return spec.version != before.spec.version or (is_widened and has_ended)


async def _require_its_clusters(tx: Store, caller: Caller, fleet: FleetUpgrade) -> None:
    """Nobody borrows an operator's rights by steering what that operator asked for."""
    named = {NAME: In([each.cluster_name for each in fleet.status.rollout.clusters])}
    clusters = tx.records(PROCESS_CLUSTERS, caller.whole_account)
    if fleet.is_operators and await clusters.documents(named, [NAME], 1):
        require_operator_for_processes(caller, "change an operator's upgrade of one")


SERVICE = KindService(
    RecordKind.FLEET_UPGRADE,
    create=lambda it: create_fleet_upgrade(
        it.backend.store, it.backend.versions, it.caller, it.wanted
    ),
    update=lambda it, _: update_fleet_upgrade(
        it.backend.store, it.backend.versions, it.caller, it.wanted, None
    ),
    delete=lambda it: delete_fleet_upgrade(it.backend.store, it.caller, it.name),
)
