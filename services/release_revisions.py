"""Previewing a change of a release, going back or ahead, and repairing it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from adapters.helm import Forecast, HelmError, Release, Revision
from adapters.mongo.store import Store
from entities.access import Caller, Role
from entities.base import Document
from entities.chart import ChartError
from entities.chart_change import repository_of, return_to
from entities.cluster import CLUSTERS
from entities.errors import BadInput, Conflict, Unavailable
from entities.helm_values import values_file
from entities.kind import NAME
from entities.manifest_diff import diff_objects
from entities.release import RELEASES, ROLLOUT_LABEL, HelmRelease, HelmReleaseIn
from entities.release_change import blank_release, differ, masked, needs_rollout
from entities.release_diff import HelmReleaseDiff, HelmResourceChange
from entities.release_history import keep_values_file, restore_values
from entities.release_spec import ReleaseSecrets
from entities.template import MsvcTemplateEntry
from entities.template_values import carried_over
from services import records
from services.backend import Backend
from services.cluster_access import live_cluster, stored_access
from services.hosting import require_may_install
from services.release_helm import (
    chart_of,
    compare_crds,
    is_as_deployed,
    is_foreign,
    keep_what_is_live,
    newer_version,
    not_ours,
    outdated_crd,
    writing_of,
)
from services.release_secrets import reveal, secrets_of
from services.releases import proposed, release_key, start_rollout


async def diff_release(
    backend: Backend, caller: Caller, cluster_name: str, wanted: HelmReleaseIn
) -> Document:
    caller.require(Role.MEMBER)
    key = release_key(cluster_name, wanted.named.name)
    stored = await backend.store.records(RELEASES, caller.account).get(key)
    before = stored or blank_release(caller.account, caller.author, cluster_name, wanted)
    release, secrets = proposed(backend, before, wanted)
    try:
        return (await live_diff(backend, caller, stored, release, secrets)).document()
    except (ChartError, HelmError) as error:
        if error.permanent:
            raise BadInput.at("release.spec", str(error)) from None
        raise Unavailable(str(error)) from None


async def live_diff(
    backend: Backend,
    caller: Caller,
    stored: HelmRelease | None,
    release: HelmRelease,
    secrets: ReleaseSecrets,
) -> HelmReleaseDiff:
    """Of `release`, which would replace `stored`. Raises `ChartError` and `HelmError` too."""
    deploys = not (stored and stored.is_rolled_out) or needs_rollout(
        stored, secrets_of(backend, stored), release, secrets
    )
    async with _live_release(backend, caller, release) as helm:
        return await _diff(backend, helm, release, secrets, deploys=deploys)


async def _diff(
    backend: Backend, helm: Release, release: HelmRelease, secrets: ReleaseSecrets, *, deploys: bool
) -> HelmReleaseDiff:
    spec, latest = release.spec, await helm.state()
    staying = latest if latest and not deploys and is_as_deployed(release, latest) else None
    if is_foreign(release, latest):
        if not spec.adopt:
            raise Conflict(not_ours(release))
        staying = await keep_what_is_live(helm, release, secrets)
    if staying:
        # Rendering again would show the chart's random values and its placeholders as changes.
        crds = await compare_crds(helm, release)
        drift = crds.missing + await helm.drift(staying, spec.drift_ignore)
        forecast = Forecast([each.correction for each in drift], warnings=crds.remarks)
        version, deploys = staying.chart_version, False
        if is_foreign(release, latest):
            try:
                await chart_of(backend, release, secrets)
            except ChartError as error:
                forecast.warnings.append(f"The chart cannot be fetched for later changes: {error}.")
    else:
        chart = await chart_of(backend, release, secrets)
        version, values = chart.version, values_file(secrets.values, secrets.values_yaml)
        manifest = await helm.render(chart, values, take_ownership=spec.adopt)
        forecast = await helm.forecast(manifest, writing_of(release))
        for plan in await helm.plan_definitions(chart, values, spec.crds):
            if plan.change:
                forecast.changes.append(plan.change)
            elif plan.obstacle:
                forecast.warnings.append(outdated_crd(plan.target.ref.name, plan.obstacle))
    found = await asyncio.to_thread(diff_objects, forecast.changes)
    return HelmReleaseDiff(
        chart_version=version,
        changes=[HelmResourceChange(**vars(each)) for each in found],
        deploys=deploys,
        conflicts=forecast.conflicts,
        is_blocked=deploys and bool(forecast.conflicts) and not spec.force_conflicts,
        warnings=forecast.warnings,
    )


async def rollback_release(
    backend: Backend,
    caller: Caller,
    cluster_name: str,
    name: str,
    revision: int | None,
    expected_version: int | None,
) -> Document:
    key = release_key(cluster_name, name)
    release = await _current(caller, key, expected_version, backend.store)
    try:
        async with _live_release(backend, caller, release) as helm:
            history = await helm.history()
            target = _target(release, history, revision)
            values = await helm.values(target.revision)
            # Not the spec's values: a rollback is the way back from a size that was refused.
            in_force = [each.revision for each in history if each.status == "deployed"]
            if in_force and (template := backend.catalogue.template_of(release)):
                _require_suitable(template, await helm.values(in_force[-1]), values)
    except HelmError as error:
        raise (Conflict if error.permanent else Unavailable)(str(error)) from None

    def go_back(before: HelmRelease, after: HelmRelease, secrets: ReleaseSecrets) -> None:
        spec, label = after.spec, target.labels.get(ROLLOUT_LABEL)
        # Helm does not record the repository of a revision from before an adoption or a restore.
        return_to(
            before.status.ledger.repositories.get(label or "", repository_of(spec)), spec, secrets
        )
        spec.chart_name, spec.chart_version = target.chart_name, target.chart_version
        keep_values_file(before, secrets_of(backend, before), secrets)
        restore_values(secrets, label, values)
        after.spec, after.status.available_version = masked(spec, secrets), None
        after.rollout = before.rollout.next(
            rollback_to=target.revision, rollback_from=history[-1].revision, skip_hooks=True
        )

    return await _change(backend, caller, key, expected_version, go_back)


async def upgrade_release(
    backend: Backend, caller: Caller, cluster_name: str, name: str, expected_version: int | None
) -> Document:
    key = release_key(cluster_name, name)
    release = await _current(caller, key, expected_version, backend.store)
    try:
        version = await backend.store.outside(
            ("newer version", release.id, release.record_version),
            lambda: newer_version(backend, release, secrets_of(backend, release)),
        )
    except ChartError as error:
        raise (Conflict if error.permanent else Unavailable)(str(error)) from None

    def go_ahead(before: HelmRelease, after: HelmRelease, secrets: ReleaseSecrets) -> None:
        if version:
            status = after.status
            status.resolved_version = status.available_version = version
            status.chart_digest = None
            start_rollout(before, secrets_of(backend, before), after, secrets)

    return await _change(backend, caller, key, release.record_version, go_ahead)


async def repair_release(
    backend: Backend, caller: Caller, cluster_name: str, name: str, expected_version: int | None
) -> Document:
    def repair(before: HelmRelease, after: HelmRelease, secrets: ReleaseSecrets) -> None:
        after.repairs += 1
        if before.status.ledger.abandoned == before.rollout.number:
            start_rollout(before, secrets_of(backend, before), after, secrets)

    return await _change(backend, caller, release_key(cluster_name, name), expected_version, repair)


async def _current(
    caller: Caller, key: Document, expected_version: int | None, store: Store
) -> HelmRelease:
    caller.require(Role.MEMBER)
    await require_may_install(store, caller, key["clusterName"])
    return await records.load_for_update(store, caller, RELEASES, key, expected_version)


async def _change(
    backend: Backend,
    caller: Caller,
    key: Document,
    expected_version: int | None,
    edit: Callable[[HelmRelease, HelmRelease, ReleaseSecrets], None],
) -> Document:
    """`edit` gets the stored release, and a copy of it and its secrets to change."""
    caller.require(Role.MEMBER)

    async def update(tx: Store) -> Document:
        before = await _current(caller, key, expected_version, tx)
        after, secrets = before.model_copy(deep=True), secrets_of(backend, before)
        edit(before, after, secrets)
        if differ(secrets_of(backend, before), secrets):
            after.sealed = backend.keys.seal(after, secrets)
        return await records.update(tx, caller, RELEASES, before, after)

    updated = await backend.store.transaction(update)
    await reveal(backend, caller, [updated])
    return updated


@asynccontextmanager
async def _live_release(
    backend: Backend, caller: Caller, release: HelmRelease
) -> AsyncIterator[Release]:
    cluster = await records.load(backend.store, caller, CLUSTERS, {NAME: release.cluster_name})
    # A preview's `lookup` reads the cluster too. Asked before the load, this would pass for a
    # cluster that was created in between.
    await require_may_install(backend.store, caller, release.cluster_name)
    async with live_cluster(backend, cluster):
        access = stored_access(backend, cluster)
        assert access
    async with backend.helm.release(access, release.namespace, release.spec.release_name) as helm:
        yield helm


def _require_suitable(template: MsvcTemplateEntry, in_force: Document, values: Document) -> None:
    try:
        carried_over(template, in_force, values)
    except BadInput as error:
        reasons = "; ".join(f"{each.path} {each.message}" for each in error.violations)
        raise BadInput.at(
            "revision", f"does not suit the service's data ({reasons}); choose a later one"
        ) from None


def _target(release: HelmRelease, history: list[Revision], wanted: int | None) -> Revision:
    if history and is_foreign(release, history[-1]):
        raise Conflict(not_ours(release))
    good = {each.revision: each for each in history if each.has_worked}
    if wanted is None:
        # A change that failed before Helm made a revision has left the latest one as it was.
        is_ahead = bool(history) and not (
            release.is_rolled_out or history[-1].labels.get(ROLLOUT_LABEL) == release.rollout.label
        )
        earlier = good.keys() - (set() if is_ahead else {each.revision for each in history[-1:]})
        if not earlier:
            raise Conflict("The release has no earlier successful revision to roll back to.")
        return good[max(earlier)]
    if wanted not in good:
        is_kept = any(each.revision == wanted for each in history)
        fault = "never worked" if is_kept else "is not among those that Helm keeps"
        choices = ", ".join(map(str, good)) or "none so far"
        raise BadInput.at("revision", f"{fault}; choose a successful one: {choices}")
    return good[wanted]
