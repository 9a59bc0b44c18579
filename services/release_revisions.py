"""The two operations that read a release from its cluster: previewing a change, and going back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adapters.helm import HelmError, Release, Revision
from adapters.mongo.store import Store
from entities.access import Caller, Role
from entities.base import Document
from entities.chart import ChartError
from entities.chart_change import return_to
from entities.cluster import CLUSTERS
from entities.errors import BadInput, Conflict, Unavailable
from entities.helm_values import values_file
from entities.kind import NAME
from entities.manifest_diff import diff_manifests
from entities.release import RELEASES, ROLLOUT_LABEL, HelmRelease, HelmReleaseIn, Rollout
from entities.release_change import blank_release, masked
from entities.release_diff import HelmReleaseDiff, HelmResourceChange
from entities.release_status import Repository
from entities.template import MsvcTemplateEntry
from entities.template_values import carried_over
from services import records
from services.backend import Backend
from services.cluster_access import live_cluster, stored_access
from services.hosting import require_may_install
from services.release_helm import chart_of, is_foreign, is_installed, is_ours, not_ours
from services.release_secrets import reveal, secrets_of
from services.releases import proposed, release_key


async def diff_release(
    backend: Backend, caller: Caller, cluster_name: str, wanted: HelmReleaseIn
) -> Document:
    caller.require(Role.MEMBER)
    key = release_key(cluster_name, wanted.named.name)
    stored = await backend.store.records(RELEASES, caller.account).get(key)
    before = stored or blank_release(caller.account, caller.author, cluster_name, wanted)
    release, secrets = proposed(backend, before, wanted)
    try:
        async with _live_release(backend, caller, release) as helm:
            latest = await helm.state()
            if is_foreign(release, latest) and not release.spec.adopt:
                raise Conflict(not_ours(release))
            chart = await chart_of(backend, release, secrets)
            values = values_file(secrets.values, secrets.values_yaml)
            manifest = await helm.render(chart, values, take_ownership=release.spec.adopt)
    except (ChartError, HelmError) as error:
        if error.permanent:
            raise BadInput.at("release.spec", str(error)) from None
        raise Unavailable(str(error)) from None
    deployed = latest.manifest if latest and is_installed(latest) else ""
    try:
        found = await asyncio.to_thread(diff_manifests, deployed, manifest, release.namespace)
    except ValueError as error:
        raise BadInput.at("release.spec", f"gives a manifest that {error}") from None
    changes = [HelmResourceChange(**vars(each)) for each in found]
    return HelmReleaseDiff(chart_version=chart.version, changes=changes).document()


async def rollback_release(
    backend: Backend,
    caller: Caller,
    cluster_name: str,
    name: str,
    revision: int | None,
    expected_version: int | None,
) -> Document:
    caller.require(Role.MEMBER)

    async def current(store: Store) -> HelmRelease:
        await require_may_install(store, caller, cluster_name)
        key = release_key(cluster_name, name)
        return await records.load_for_update(store, caller, RELEASES, key, expected_version)

    release = await current(backend.store)
    try:
        async with _live_release(backend, caller, release) as helm:
            history = await helm.history()
            target, repository = _target(release, history, revision)
            values = await helm.values(target.revision)
            # Not the spec's values: a rollback is the way back from a size that was refused.
            in_force = [each.revision for each in history if each.status == "deployed"]
            if in_force and (template := backend.catalogue.template_of(release)):
                _require_suitable(template, await helm.values(in_force[-1]), values)
    except HelmError as error:
        raise (Conflict if error.permanent else Unavailable)(str(error)) from None

    async def update(tx: Store) -> Document:
        before = await current(tx)
        after, secrets = before.model_copy(deep=True), secrets_of(backend, before)
        spec = after.spec
        return_to(repository, spec, secrets)
        spec.chart_name, spec.chart_version = target.chart_name, target.chart_version
        secrets.values, secrets.values_yaml = values, ""
        after.spec, after.sealed = masked(spec, secrets), backend.keys.seal(after, secrets)
        after.rollout = Rollout(
            number=before.rollout.number + 1,
            rollback_to=target.revision,
            rollback_from=history[-1].revision,
            skip_hooks=True,
        )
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


def _target(
    release: HelmRelease, history: list[Revision], wanted: int | None
) -> tuple[Revision, Repository]:
    if history and is_foreign(release, history[-1]):
        raise Conflict(not_ours(release))
    repositories = release.status.ledger.repositories
    known = {
        each.revision: (each, repositories[rollout])
        for each in history
        if is_ours(release, each) and (rollout := each.labels.get(ROLLOUT_LABEL)) in repositories
    }
    if wanted is None:
        earlier = [
            each.revision
            for each in history[:-1]
            if each.revision in known and each.status in ("deployed", "superseded")
        ]
        if not earlier:
            raise Conflict("The release has no earlier successful revision to roll back to.")
        return known[max(earlier)]
    if wanted not in known:
        choices = ", ".join(map(str, known)) or "none so far"
        raise BadInput.at(
            "revision", f"must be a revision that this server made and Helm still keeps: {choices}"
        )
    return known[wanted]
