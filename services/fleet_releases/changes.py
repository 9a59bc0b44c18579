"""Creating, changing and deleting fleet releases. Their reconciler rolls the changes out."""

from graphlib import CycleError, TopologicalSorter

from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.charts.chart import ChartError
from entities.errors import BadInput, Conflict, Unavailable
from entities.events.event import AuditAction
from entities.fleet_releases.change import blank, changed, is_new_revision
from entities.fleet_releases.fleet_release import FLEET_RELEASES, FleetRelease, FleetReleaseIn
from entities.fleet_releases.spec import FleetSecrets
from entities.records.kind import NAME
from entities.releases.change import differ, has_failed
from entities.releases.dependencies import DEPENDS_ON
from entities.releases.release import RELEASES, HelmRelease
from services.fleet_releases.controls import require_its_clusters
from services.fleet_releases.secrets import secrets_of
from services.records import records
from services.releases.changes import check_address
from services.releases.charts import Charts, hold_provider_secret
from services.releases.uploads import keep_upload, with_chart_named
from services.rollouts.steering import store_with_event


async def create_fleet_release(charts: Charts, caller: Caller, wanted: FleetReleaseIn) -> Document:
    caller.require(Action.CHANGE_FLEET_RELEASE)
    check_address(charts, wanted.spec)
    wanted = with_chart_named(wanted)
    fleet, secrets = changed(blank(caller.account, caller.author, wanted), FleetSecrets(), wanted)
    fleet.sealed = charts.keys.seal(fleet, secrets)
    fleet.is_operators = caller.may(Action.USE_PROCESS_CLUSTER)

    async def create(tx: Store) -> Document:
        await hold_provider_secret(tx, caller, fleet.spec)
        await _refuse_cycle(tx, fleet)
        await keep_upload(tx, charts.keys, caller, fleet.spec, secrets)
        return await records.create(tx, caller, FLEET_RELEASES, fleet)

    return await charts.store.transaction(create)


async def update_fleet_release(
    charts: Charts, caller: Caller, wanted: FleetReleaseIn, expected_version: int | None = None
) -> Document:
    caller.require(Action.CHANGE_FLEET_RELEASE)
    check_address(charts, wanted.spec)
    wanted = with_chart_named(wanted)

    async def update(tx: Store) -> Document:
        key = {NAME: wanted.metadata.name}
        before = await records.load_for_update(tx, caller, FLEET_RELEASES, key, expected_version)
        stored = secrets_of(charts.keys, before)
        after, secrets = changed(before, stored, wanted)
        if is_new_revision(before, stored, after, secrets):
            after.status.rollout.begin_revision()
        if differ(stored, secrets):
            after.sealed = charts.keys.seal(after, secrets)
        if (after.spec, after.sealed) != (before.spec, before.sealed):
            await hold_provider_secret(tx, caller, after.spec)
            await _refuse_cycle(tx, after)
            await keep_upload(tx, charts.keys, caller, after.spec, secrets)
            await require_its_clusters(tx, caller, before)
            after.is_operators = caller.may(Action.USE_PROCESS_CLUSTER)
        return await records.update(tx, caller, FLEET_RELEASES, before, after)

    return await charts.store.transaction(update)


async def upgrade_fleet_release(
    charts: Charts, caller: Caller, name: str, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_FLEET_RELEASE)
    store, key = charts.store, {NAME: name}
    seen = await records.load_for_update(store, caller, FLEET_RELEASES, key, expected_version)
    try:
        version = await store.slow_call(
            ("newer version", seen.id, seen.record_version),
            lambda: charts.newer_version(seen.as_release(), secrets_of(charts.keys, seen)),
        )
    except ChartError as error:
        raise (Conflict if error.permanent else Unavailable)(str(error)) from None

    async def upgrade(tx: Store) -> Document:
        before = await records.load_for_update(tx, caller, FLEET_RELEASES, key, seen.record_version)
        if not version:
            return before.document()
        await require_its_clusters(tx, caller, before)
        after = before.model_copy(deep=True)
        after.status.resolved_version, after.status.chart_digest = version, None
        after.status.rollout.begin_revision()
        after.is_operators = caller.may(Action.USE_PROCESS_CLUSTER)
        message = f"Revision {after.status.rollout.revision} has the version {version}."
        return await store_with_event(
            tx, caller, FLEET_RELEASES, before, after, AuditAction.UPDATE, message
        )

    return await store.transaction(upgrade)


async def delete_fleet_release(store: Store, caller: Caller, name: str, *, force: bool) -> bool:
    caller.require(Action.CHANGE_FLEET_RELEASE)

    async def delete(tx: Store) -> None:
        fleet = await tx.records(FLEET_RELEASES, caller.scope).get({NAME: name})
        if fleet and force:
            releases = tx.records(RELEASES, caller.whole_account)
            for each in await releases.all(fleet.owned):
                ordinary = each.model_copy(update={"fleet_release": None})
                await records.update(tx, caller, RELEASES, each, ordinary)
            await records.remove(tx, caller, FLEET_RELEASES, fleet)
        elif fleet and not fleet.marked_for_deletion:
            await require_its_clusters(tx, caller, fleet)
            await records.mark_for_deletion(tx, caller, FLEET_RELEASES, fleet)
        elif fleet:
            await _retry_uninstalls(tx, caller, fleet)

    await store.transaction(delete)
    return True


async def _retry_uninstalls(tx: Store, caller: Caller, fleet: FleetRelease) -> None:
    releases = tx.records(RELEASES, caller.whole_account)
    going = await releases.all(fleet.owned | {"markedForDeletion": True})
    if not (failed := [each for each in going if has_failed(each)]):
        return
    await require_its_clusters(tx, caller, fleet)
    for each in failed:
        await uninstall_anew(tx, caller, each)
    # The new version keeps a wait from ending with the failure before.
    await records.mark_for_deletion(tx, caller, FLEET_RELEASES, fleet)


async def uninstall_anew(tx: Store, caller: Caller, release: HelmRelease) -> None:
    """For one of a fleet release's own."""
    marked = await records.mark_for_deletion(tx, caller, RELEASES, release)
    after = marked.model_copy(update={"rollout": release.rollout.next()})
    await tx.records(RELEASES, caller.whole_account).save(marked, after)


async def _refuse_cycle(tx: Store, fleet: FleetRelease) -> None:
    """Among fleet releases. One through an ordinary release fails the cluster that has it."""
    if not fleet.spec.depends_on:
        return
    await take_lock(tx, f"fleet-dependencies/{fleet.account_name}")
    stored = await tx.records(FLEET_RELEASES, fleet.account_name).documents({}, [NAME, DEPENDS_ON])
    graph = {value_at(each, NAME): value_at(each, DEPENDS_ON) for each in stored}
    try:
        TopologicalSorter(graph | {fleet.metadata.name: fleet.spec.depends_on}).prepare()
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise BadInput.at(
            f"release.{DEPENDS_ON}", f"makes the cycle {cycle}; remove one of the dependencies"
        ) from None
