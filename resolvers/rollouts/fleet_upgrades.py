"""Fleet upgrades."""

from typing import Annotated

from entities.base import Document
from entities.events.event import AuditAction
from entities.fleet_upgrades.fleet_upgrade import (
    FLEET_UPGRADES,
    FleetUpgrade,
    FleetUpgradeIn,
    SearchFleetUpgrades,
)
from entities.names import Line
from entities.records.kind import NAME
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from resolvers.rollouts.steering import add_steering
from schema.connections import connection
from schema.fields import Fields, about
from services.fleet_upgrades import changes
from services.records import listing, records
from services.rollouts.steering import Control

fields = Fields()

_Name = Annotated[Line, about("The fleet upgrade's name.")]
_Upgrade = Annotated[FleetUpgradeIn, about("The fleet upgrade.")]


@fields.query("infra_listFleetUpgrades", connection(FleetUpgrade) | None)
async def list_fleet_upgrades(
    call: Call, search: Filters[SearchFleetUpgrades] = None, pagination: Pagination = None
) -> Document:
    """The account's fleet upgrades."""
    request = list_request(call, search, pagination)
    return await listing.page(call.store, call.caller, FLEET_UPGRADES, request)


@fields.query("infra_getFleetUpgrade", FleetUpgrade | None)
async def get_fleet_upgrade(call: Call, name: _Name) -> Document:
    """One fleet upgrade."""
    return await records.get(call.store, call.caller, FLEET_UPGRADES, {NAME: name})


@fields.mutation("infra_createFleetUpgrade", FleetUpgrade | None)
async def create_fleet_upgrade(call: Call, upgrade: _Upgrade) -> Document:
    """Upgrade the managed and hosted clusters that match, in stages. There is no roll back."""
    versions = call.backend.versions
    return await changes.create_fleet_upgrade(call.store, versions, call.caller, upgrade)


@fields.mutation("infra_updateFleetUpgrade", FleetUpgrade | None)
async def update_fleet_upgrade(
    call: Call, upgrade: _Upgrade, expected_version: ExpectedVersion = None
) -> Document:
    """Change a fleet upgrade; what is left out stays. Another version is a new revision, which
    starts again from the first stage."""
    return await changes.update_fleet_upgrade(
        call.store, call.backend.versions, call.caller, upgrade, expected_version
    )


@fields.mutation("infra_deleteFleetUpgrade", bool)
async def delete_fleet_upgrade(call: Call, name: _Name) -> bool:
    """Start no further cluster, and drop the record. Upgrades that have begun go on."""
    return await changes.delete_fleet_upgrade(call.store, call.caller, name)


async def _steer(call: Call, name: str, action: AuditAction, control: Control) -> Document:
    return await changes.steer(call.store, call.caller, name, action, control)


add_steering(fields, FLEET_UPGRADES, "FleetUpgrade", _steer)
