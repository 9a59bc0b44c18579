"""Fleet releases, and steering their rollouts."""

from functools import partial
from typing import Annotated

from pydantic import Field

from entities.base import Document
from entities.events.event import AuditAction
from entities.fleet_releases.fleet_release import (
    FLEET_RELEASES,
    FleetRelease,
    FleetReleaseIn,
    SearchFleetReleases,
)
from entities.names import Line
from entities.records.kind import NAME
from entities.rollouts import controls
from resolvers.request.arguments import (
    ExpectedVersion,
    Filters,
    Pagination,
    list_request,
)
from resolvers.request.context import Call
from resolvers.rollouts.steering import add_steering
from schema.connections import connection
from schema.fields import Fields, about
from services.fleet_releases import changes, secrets
from services.fleet_releases.controls import steer
from services.records import listing, records
from services.rollouts.steering import Control

fields = Fields()

_Name = Annotated[Line, about("The fleet release's name.")]
_Release = Annotated[FleetReleaseIn, about("The fleet release.")]


@fields.query("infra_listFleetReleases", connection(FleetRelease) | None)
async def list_fleet_releases(
    call: Call, search: Filters[SearchFleetReleases] = None, pagination: Pagination = None
) -> Document:
    """The account's fleet releases."""
    request = list_request(call, search, pagination)
    page = await listing.page(call.store, call.caller, FLEET_RELEASES, request)
    nodes = await _revealed(call, *(edge["node"] for edge in page["edges"]))
    edges = [edge | {"node": node} for edge, node in zip(page["edges"], nodes, strict=True)]
    return page | {"edges": edges}


@fields.query("infra_getFleetRelease", FleetRelease | None)
async def get_fleet_release(call: Call, name: _Name) -> Document:
    """One fleet release."""
    return await _one(
        call, await records.get(call.store, call.caller, FLEET_RELEASES, {NAME: name})
    )


@fields.mutation("infra_createFleetRelease", FleetRelease | None)
async def create_fleet_release(call: Call, release: _Release) -> Document:
    """Roll a chart out to every cluster that matches, also to later ones."""
    stored = await changes.create_fleet_release(call.backend.charts, call.caller, release)
    return await _one(call, stored)


@fields.mutation("infra_updateFleetRelease", FleetRelease | None)
async def update_fleet_release(
    call: Call, release: _Release, expected_version: ExpectedVersion = None
) -> Document:
    """Change a fleet release; what is left out stays. A change of what the clusters get is a new
    revision, which starts again from the first stage."""
    charts, caller = call.backend.charts, call.caller
    stored = await changes.update_fleet_release(charts, caller, release, expected_version)
    return await _one(call, stored)


@fields.mutation("infra_upgradeFleetRelease", FleetRelease | None)
async def upgrade_fleet_release(
    call: Call, name: _Name, expected_version: ExpectedVersion = None
) -> Document:
    """Roll out the newest version that `spec.chartVersion` allows. Without one nothing changes."""
    charts, caller = call.backend.charts, call.caller
    stored = await changes.upgrade_fleet_release(charts, caller, name, expected_version)
    return await _one(call, stored)


@fields.mutation("infra_deleteFleetRelease", bool)
async def delete_fleet_release(
    call: Call,
    name: _Name,
    force: Annotated[
        bool, about("Drop the record now, and keep its releases as ordinary ones.")
    ] = False,
) -> bool:
    """Uninstall a fleet release from all its clusters at once. Its record goes with the last."""
    return await changes.delete_fleet_release(call.store, call.caller, name, force=force)


@fields.mutation("infra_rollbackRollout", FleetRelease | None)
async def roll_back(call: Call, name: _Name) -> Document:
    """Return the clusters that the present revision changed to what they had, all at once. The
    spec stays, and nothing is deployed until a retry or the next revision."""
    undo = partial(controls.roll_back, author=call.caller.author)
    return await _steer(call, name, AuditAction.ROLL_BACK, undo)


@fields.mutation("infra_confirmRolloutRemoval", FleetRelease | None)
async def confirm_removal(
    call: Call,
    name: _Name,
    cluster_names: Annotated[
        list[Line], Field(min_length=1, max_length=10_000), about("Those that are `RemovalHeld`.")
    ],
) -> Document:
    """Uninstall from clusters that the fleet release no longer selects."""
    removal = partial(controls.confirm_removal, cluster_names=cluster_names)
    return await _steer(call, name, AuditAction.APPROVE, removal)


async def _steer(call: Call, name: str, action: AuditAction, control: Control) -> Document:
    return await _one(call, await steer(call.store, call.caller, name, action, control))


add_steering(fields, FLEET_RELEASES, "Rollout", _steer)


async def _one(call: Call, stored: Document) -> Document:
    (shown,) = await _revealed(call, stored)
    return shown


async def _revealed(call: Call, *stored: Document) -> list[Document]:
    selected = call.selected(at_any_depth=True)
    return [*await secrets.reveal(call.store, call.backend.keys, call.caller, stored, selected)]
