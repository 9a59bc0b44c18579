"""The sealed parts of a fleet release, which members see as they see a release's."""

from collections.abc import Collection, Sequence

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.fleet_releases.fleet_release import FLEET_RELEASES, FleetRelease
from entities.fleet_releases.spec import FleetSecrets
from entities.records.conditions import In
from services.releases.secrets import IN_SECRETS, shown_secrets
from services.releases.value_reads import audit_value_reads


def secrets_of(keys: KeyRing, fleet: FleetRelease) -> FleetSecrets:
    return keys.open(fleet, FleetSecrets) or FleetSecrets()


def opened_overrides(fleet: FleetRelease, secrets: FleetSecrets) -> list[Document]:
    pairs = zip(fleet.spec.overrides, secrets.override_values, strict=True)
    return [each.document() | {"values": values} for each, values in pairs]


async def reveal(
    store: Store,
    keys: KeyRing,
    caller: Caller,
    stored: Sequence[Document],
    selected: Collection[str],
) -> Sequence[Document]:
    """Copies, with what the caller may see filled in if it is `selected`."""
    if IN_SECRETS.isdisjoint(selected) or not caller.may(Action.READ_RELEASE_SECRETS):
        return stored
    where = {"_id": In([each["id"] for each in stored])}
    opened, read = {}, []
    for fleet in await store.records(FLEET_RELEASES, caller.scope).all(where):
        secrets = secrets_of(keys, fleet)
        shown = shown_secrets(secrets, is_whole=True)
        opened[fleet.id] = shown | {"overrides": opened_overrides(fleet, secrets)}
        if any(shown.values()) or any(secrets.override_values):
            read.append(fleet.document())
    await audit_value_reads(store, caller, read, FLEET_RELEASES)
    return [each | {"spec": each["spec"] | opened.get(each["id"], {})} for each in stored]
