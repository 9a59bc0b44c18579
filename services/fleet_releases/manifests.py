"""What generic services need of fleet releases: applying them, and opening their secrets."""

from adapters.keys.ring import KeyRing
from entities.base import Document
from entities.events.event import FieldChange
from entities.fleet_releases.fleet_release import FLEET_RELEASES, FleetRelease
from entities.registry import RecordKind
from services.fleet_releases import changes
from services.fleet_releases.previews import preview_fleet_releases
from services.fleet_releases.rendering_alone import render_alone
from services.fleet_releases.secrets import opened_overrides, reveal, secrets_of
from services.records.kinds import KindService, Write
from services.releases.manifests import changes_between, count_guess, with_secrets


async def _update(it: Write, before: FleetRelease) -> None:
    if it.is_dry_run:
        secrets = secrets_of(it.backend.keys, before)
        await count_guess(it, FLEET_RELEASES, before, secrets, it.wanted.spec)
    await changes.update_fleet_release(it.backend.charts, it.caller, it.wanted)


def _opened(keys: KeyRing, fleet: FleetRelease) -> Document:
    secrets = secrets_of(keys, fleet)
    document = with_secrets(fleet, secrets)
    return document | {"spec": document["spec"] | {"overrides": opened_overrides(fleet, secrets)}}


def _changes(it: Write, before: FleetRelease | None, after: FleetRelease) -> list[FieldChange]:
    return changes_between(it.backend.keys, FLEET_RELEASES, _opened, before, after)


SERVICE = KindService(
    RecordKind.FLEET_RELEASE,
    lambda it: changes.create_fleet_release(it.backend.charts, it.caller, it.wanted),
    _update,
    delete=lambda it: changes.delete_fleet_release(
        it.backend.store, it.caller, it.name, force=False
    ),
    changes=_changes,
    opened=_opened,
    preview=preview_fleet_releases,
    render_alone=render_alone,
    reveal=reveal,
    manifest_reveals={"values"},
)
