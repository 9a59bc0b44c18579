"""Previewing, rolling back, upgrading and repairing a release."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from adapters.helm import HelmError, Release, Revision
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.charts.change import repository_of, return_to
from entities.charts.chart import ChartError
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, Conflict, Unavailable
from entities.records.kind import NAME
from entities.releases.authority import (
    end_hand_over,
    may_read_values,
    require_may_take_over,
    require_own_logins,
    require_some_namespace,
    runs_with_more,
    shared_identity,
)
from entities.releases.change import differ, masked, needs_rollout
from entities.releases.diff import HelmReleaseDiff
from entities.releases.history import keep_values_file, restore_sourced, restore_values
from entities.releases.release import RELEASES, ROLLOUT_LABEL, HelmRelease, HelmReleaseIn
from entities.releases.spec import HelmChartSpecIn, ReleaseSecrets
from entities.releases.value_sources import is_sourced
from entities.templates.template import MsvcTemplateEntry
from entities.templates.values import carried_over
from services.backend import Backend
from services.hosted_clusters.hosting import require_may_install
from services.records import records
from services.releases.access import require_open
from services.releases.changes import (
    load_for_change,
    proposed,
    proposed_anew,
    release_key,
    start_rollout,
)
from services.releases.charts import is_foreign, not_ours
from services.releases.diffs import diff_of
from services.releases.rights import trust_of, within_rights
from services.releases.secrets import secrets_of
from services.releases.value_reads import audit_value_reads

Edit = Callable[[HelmRelease, HelmRelease, ReleaseSecrets], None]
"""Gets the stored release, and a copy of it and of its secrets to change."""


async def diff_release(
    backend: Backend, caller: Caller, cluster_name: str, wanted: HelmReleaseIn
) -> Document:
    require_some_namespace(caller, cluster_name)
    key = release_key(cluster_name, wanted.named.name)
    stored = await backend.store.records(RELEASES, caller.scope).get(key)
    if stored is None:
        release, secrets = proposed_anew(backend.charts, caller, cluster_name, wanted)
    else:
        await require_open(backend.store, caller, stored)
        release, secrets = proposed(backend.charts, caller, stored, wanted, retries=True)
        if not may_read_values(caller, release):
            raise runs_with_more(release, "its values are not deployed yet")
        await audit_value_reads(backend.store, caller, [stored.document()])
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
    *,
    hides_credentials: bool = False,
) -> HelmReleaseDiff:
    """Of `release`, which would replace `stored`. Raises `ChartError` and `HelmError` too."""
    earlier = secrets_of(backend.keys, stored) if stored else secrets
    deploys = not (stored and stored.is_rolled_out) or needs_rollout(
        stored, earlier, release, secrets
    )
    async with live_release(backend, caller, release) as helm:
        return await diff_of(
            backend.charts,
            helm,
            release,
            secrets,
            earlier=earlier,
            deploys=deploys,
            hides_credentials=hides_credentials,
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
    release = await load_for_change(backend.store, caller, key, expected_version)
    go_back = await plan_rollback(backend, caller, release, revision)
    return await _change(backend, caller, key, expected_version, go_back)


async def plan_rollback(
    backend: Backend, caller: Caller, release: HelmRelease, revision: int | None
) -> Edit:
    """Reads the revision from the cluster."""
    try:
        async with live_release(backend, caller, release) as helm:
            history = await helm.history()
            record, _ = await helm.guard.for_rollback(_target(release, history, revision).revision)
            target, values = record.summary, record.values
            # Not the spec's values: a rollback must be able to undo a size that was refused.
            in_force = [each.revision for each in history if each.status == "deployed"]
            if in_force and (template := backend.charts.catalogue.template_of(release)):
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
        keep_values_file(before, secrets_of(backend.keys, before), secrets)
        if is_sourced(target.labels):
            restore_sourced(spec, secrets, label)
        else:
            restore_values(spec, secrets, label, values)
        after.spec, after.status.available_version = masked(spec, secrets), None
        after.rollout = before.rollout.next(
            rollback_to=target.revision, rollback_from=history[-1].revision, skip_hooks=True
        )

    return go_back


async def upgrade_release(
    backend: Backend, caller: Caller, cluster_name: str, name: str, expected_version: int | None
) -> Document:
    key = release_key(cluster_name, name)
    release = await load_for_change(backend.store, caller, key, expected_version)
    try:
        version = await backend.store.slow_call(
            ("newer version", release.id, release.record_version),
            lambda: backend.charts.newer_version(release, secrets_of(backend.keys, release)),
        )
    except ChartError as error:
        raise (Conflict if error.permanent else Unavailable)(str(error)) from None

    def go_ahead(before: HelmRelease, after: HelmRelease, secrets: ReleaseSecrets) -> None:
        if version:
            status = after.status
            status.resolved_version = status.available_version = version
            status.chart_digest = None
            start_rollout(before, secrets_of(backend.keys, before), after, secrets)

    return await _change(backend, caller, key, release.record_version, go_ahead)


async def repair_release(
    backend: Backend, caller: Caller, cluster_name: str, name: str, expected_version: int | None
) -> Document:
    def repair(before: HelmRelease, after: HelmRelease, secrets: ReleaseSecrets) -> None:
        after.repairs += 1
        if before.status.ledger.abandoned == before.rollout.number:
            start_rollout(before, secrets_of(backend.keys, before), after, secrets)

    key = release_key(cluster_name, name)
    return await _change(backend, caller, key, expected_version, repair, is_repair=True)


async def _change(
    backend: Backend,
    caller: Caller,
    key: Document,
    expected_version: int | None,
    edit: Edit,
    *,
    is_repair: bool = False,
) -> Document:
    async def update(tx: Store) -> Document:
        before = await load_for_change(tx, caller, key, expected_version, is_repair=is_repair)
        stored = secrets_of(backend.keys, before)
        after, secrets = before.model_copy(deep=True), stored.model_copy(deep=True)
        edit(before, after, secrets)
        if after != before:
            require_own_logins(caller, before, after, secrets, HelmChartSpecIn())
            require_may_take_over(caller, before, secrets, HelmChartSpecIn())
            after.runs_as = shared_identity(caller, before)
            if after.groups != before.groups and after.rollout == before.rollout:
                start_rollout(before, stored, after, secrets)
            end_hand_over(before, after, secrets)
        if differ(stored, secrets):
            after.sealed = backend.keys.seal(after, secrets)
        return await records.update(tx, caller, RELEASES, before, after)

    return await backend.store.transaction(update)


@asynccontextmanager
async def live_release(
    backend: Backend, caller: Caller, release: HelmRelease
) -> AsyncIterator[Release]:
    """With no right that the caller or the release lacks."""
    cluster = await records.load(backend.store, caller, CLUSTERS, {NAME: release.cluster_name})
    # A preview's `lookup` reads the cluster too. Asked before the load, this would pass for a
    # cluster that was created in between.
    await require_may_install(backend.store, caller, release.cluster_name)
    async with backend.connector.connect(cluster):
        access = backend.connector.access(cluster)
        assert access
    identity, namespace = shared_identity(caller, release), release.namespace
    trust = trust_of(backend.store, release)
    async with (
        backend.charts.helm.release(
            access, namespace, release.spec.release_name, identity=identity, trust=trust
        ) as helm,
        within_rights(helm, identity, release),
    ):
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
