"""Creating, changing and deleting Helm releases. Their reconciler does the work in the cluster."""

from urllib.parse import urlsplit

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.charts.spec import BUILTIN_CHARTS
from entities.errors import AlreadyExists, BadInput
from entities.records.kind import NAME
from entities.releases.change import (
    blank_release,
    changed,
    deploys_something_else,
    differ,
    for_another_namespace,
    has_failed,
    lacks_objects,
    masked,
    needs_rollout,
)
from entities.releases.history import keep_values_file
from entities.releases.release import (
    RELEASES,
    HelmRelease,
    HelmReleaseIn,
    TemplateOrigin,
)
from entities.releases.spec import ReleaseSecrets
from entities.templates.values import with_lasting_values
from services.clusters.membership import hold_cluster
from services.hosted_clusters.hosting import require_may_install
from services.records import records
from services.records.name_check import refuse_helms_name
from services.releases.charts import Charts, hold_provider_secret
from services.releases.secrets import reveal, secrets_of


def release_key(cluster_name: str, name: str) -> Document:
    return {"clusterName": cluster_name, NAME: name}


async def create_release(
    charts: Charts,
    caller: Caller,
    cluster_name: str,
    wanted: HelmReleaseIn,
    *,
    template: TemplateOrigin | None = None,
) -> Document:
    caller.require(Action.CHANGE_RELEASE, cluster_name)
    blank = blank_release(caller.account, caller.author, cluster_name, wanted)
    release, secrets = proposed(charts, blank, wanted)
    release.template, release.sealed = template, charts.keys.seal(release, secrets)
    if template and wanted.spec.wait is None:
        release.spec.wait = release.waits_if_pods_run = True

    async def create(tx: Store) -> Document:
        await require_may_install(tx, caller, cluster_name)
        release.cluster_id = (await hold_cluster(tx, caller, cluster_name)).id
        await _refuse_duplicate_name(tx, release)
        await hold_provider_secret(tx, caller, release.spec)
        return await records.create(tx, caller, RELEASES, release)

    created = await charts.store.transaction(create)
    await reveal(charts.store, charts.keys, caller, [created])
    return created


async def update_release(
    charts: Charts,
    caller: Caller,
    cluster_name: str,
    wanted: HelmReleaseIn,
    expected_version: int | None = None,
) -> Document:
    caller.require(Action.CHANGE_RELEASE, cluster_name)

    async def update(tx: Store) -> Document:
        await require_may_install(tx, caller, cluster_name)
        key = release_key(cluster_name, wanted.named.name)
        before = await records.load_for_update(tx, caller, RELEASES, key, expected_version)
        stored = secrets_of(charts.keys, before)
        after, secrets = proposed(charts, before, wanted)
        await hold_provider_secret(tx, caller, after.spec)
        if needs_rollout(before, stored, after, secrets):
            start_rollout(before, stored, after, secrets)
        elif lacks_objects(before):
            after.completions += 1
        if differ(stored, secrets):
            after.sealed = charts.keys.seal(after, secrets)
        return await records.update(tx, caller, RELEASES, before, after)

    updated = await charts.store.transaction(update)
    await reveal(charts.store, charts.keys, caller, [updated])
    return updated


async def delete_release(
    store: Store,
    caller: Caller,
    cluster_name: str,
    name: str,
    *,
    force: bool = False,
    skip_hooks: bool = False,
) -> bool:
    caller.require(Action.CHANGE_RELEASE, cluster_name)

    async def delete(tx: Store) -> None:
        release = await tx.records(RELEASES, caller.scope).get(release_key(cluster_name, name))
        if release is None:
            await refuse_helms_name(tx, caller.scope, cluster_name, name)
        if release and force:
            await records.remove(tx, caller, RELEASES, release)
        elif release and not _is_uninstalling(release, skip_hooks):
            rollout = release.rollout.next(skip_hooks=skip_hooks)
            marked = await records.mark_for_deletion(tx, caller, RELEASES, release)
            await tx.records(RELEASES, caller.scope).set(
                {"_id": marked.id}, {"rollout": rollout.document()}
            )

    await store.transaction(delete)
    return True


def start_rollout(
    before: HelmRelease, stored: ReleaseSecrets, after: HelmRelease, secrets: ReleaseSecrets
) -> None:
    """The caller seals `secrets` afterwards."""
    keep_values_file(before, stored, secrets)
    last = before.rollout
    is_kept = any(each.revision == last.rollback_to for each in before.history)
    is_retry = not (before.is_rolled_out or deploys_something_else(before, stored, after, secrets))
    if is_kept and is_retry:
        # As an upgrade it would run the scripts, and need a chart that may be gone.
        after.rollout = last.next(
            rollback_to=last.rollback_to, rollback_from=last.rollback_from, skip_hooks=True
        )
    else:
        after.rollout = last.next()
    if after.pinned_version in (None, after.status.available_version):
        after.status.available_version = None


def proposed(
    charts: Charts, before: HelmRelease, wanted: HelmReleaseIn
) -> tuple[HelmRelease, ReleaseSecrets]:
    """What `wanted` makes of a release and its secrets. Nothing is stored."""
    stored = secrets_of(charts.keys, before)
    after, secrets = changed(before, stored, wanted)
    _check_address(charts, wanted)
    secrets = with_lasting_values(charts.catalogue.template_of(after), stored, secrets)
    after.spec = masked(after.spec, secrets)
    return after, secrets


async def _refuse_duplicate_name(tx: Store, release: HelmRelease) -> None:
    """The unique index would refuse it too, but without saying what to do instead."""
    name = release.metadata.name
    key = release_key(release.cluster_name, name)
    other = await tx.records(RELEASES, release.account_name).get(key)
    if other and other.namespace != release.namespace:
        raise AlreadyExists(
            f"The {RELEASES.describe(key)} exists already, in namespace {other.namespace!r}. "
            + for_another_namespace(name, release.namespace)
        )


def _is_uninstalling(release: HelmRelease, skip_hooks: bool) -> bool:
    same_request = release.marked_for_deletion and release.rollout.skip_hooks == skip_hooks
    return same_request and not has_failed(release)


def _check_address(charts: Charts, wanted: HelmReleaseIn) -> None:
    url = wanted.spec.chart_repo_url or ""
    is_remote = url and url != BUILTIN_CHARTS
    if is_remote and (refusal := charts.egress.host_refusal(urlsplit(url).hostname or "")):
        raise BadInput.at("release.spec.chartRepoURL", refusal)
