"""Creating, changing and deleting Helm releases. Their reconciler does the work in the cluster."""

from urllib.parse import urlsplit

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.charts.spec import is_remote
from entities.errors import AlreadyExists, BadInput, Conflict
from entities.records.kind import NAME
from entities.releases.authority import (
    asks_for_other_rights,
    end_hand_over,
    has_rights_of,
    identity_after,
    may_read_values,
    require_may_take_over,
    require_namespace,
    require_own_logins,
    require_some_namespace,
    shared_identity,
)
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
from entities.releases.dependencies import Peer, wide_dependencies
from entities.releases.history import keep_values_file
from entities.releases.release import (
    RELEASES,
    HelmRelease,
    HelmReleaseIn,
    Rollout,
    TemplateOrigin,
)
from entities.releases.spec import MASKED_VALUES, HelmChartSpecIn, ReleaseSecrets
from entities.templates.values import with_lasting_values
from services.clusters.membership import hold_cluster
from services.hosted_clusters.hosting import require_may_install
from services.records import records
from services.records.name_check import refuse_helms_name
from services.releases.access import require_open
from services.releases.charts import Charts, hold_provider_secret
from services.releases.dependencies import refuse_cycle
from services.releases.secrets import secrets_of
from services.releases.uploads import keep_upload, with_chart_named

_SET_BY_A_DELETION = ("rollout", "runs_as", "spec", "sealed", "status")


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
    release, secrets = proposed_anew(charts, caller, cluster_name, wanted)
    release.template, release.sealed = template, charts.keys.seal(release, secrets)
    if template and wanted.spec.wait is None:
        release.spec.wait = release.waits_if_pods_run = True

    async def create(tx: Store) -> Document:
        await require_may_install(tx, caller, cluster_name)
        release.cluster_id = (await hold_cluster(tx, caller, cluster_name)).id
        await _refuse_duplicate_name(tx, caller, release)
        await hold_provider_secret(tx, caller, release.spec)
        await refuse_cycle(tx, caller, None, release)
        await keep_upload(tx, charts.keys, caller, release.spec, secrets)
        return await records.create(tx, caller, RELEASES, release)

    return await charts.store.transaction(create)


async def update_release(
    charts: Charts,
    caller: Caller,
    cluster_name: str,
    wanted: HelmReleaseIn,
    expected_version: int | None = None,
) -> Document:
    require_some_namespace(caller, cluster_name)

    async def update(tx: Store) -> Document:
        key = release_key(cluster_name, wanted.named.name)
        before = await load_for_change(tx, caller, key, expected_version)
        stored = secrets_of(charts.keys, before)
        after, secrets = proposed(charts, caller, before, wanted, retries=True)
        await hold_provider_secret(tx, caller, after.spec)
        await refuse_cycle(tx, caller, before, after)
        await keep_upload(tx, charts.keys, caller, after.spec, secrets)
        complete_change(charts.keys, before, stored, after, secrets)
        return await records.update(tx, caller, RELEASES, before, after)

    return await charts.store.transaction(update)


def complete_change(
    keys: KeyRing,
    before: HelmRelease,
    stored: ReleaseSecrets,
    after: HelmRelease,
    secrets: ReleaseSecrets,
) -> None:
    """Gives `after` the rollout that its change calls for, and its sealed `secrets`."""
    if needs_rollout(before, stored, after, secrets):
        start_rollout(before, stored, after, secrets)
    elif lacks_objects(before):
        after.completions += 1
    end_hand_over(before, after, secrets)
    if differ(stored, secrets):
        after.sealed = keys.seal(after, secrets)


async def load_for_change(
    store: Store,
    caller: Caller,
    key: Document,
    expected_version: int | None,
    *,
    is_repair: bool = False,
) -> HelmRelease:
    require_some_namespace(caller, key["clusterName"])
    await require_may_install(store, caller, key["clusterName"])
    release = await records.load_for_update(store, caller, RELEASES, key, expected_version)
    await require_open(store, caller, release)
    if not (is_repair and has_rights_of(caller, release)):
        _require_no_owner(release)
    return release


def _require_no_owner(release: HelmRelease) -> None:
    if owner := release.fleet_release:
        raise Conflict(
            f"The release belongs to the fleet release {owner.name!r}. Change that one: it has "
            "overrides for single clusters, and uninstalls from those that it no longer selects."
        )


async def delete_release(
    charts: Charts,
    caller: Caller,
    cluster_name: str,
    name: str,
    *,
    force: bool = False,
    skip_hooks: bool = False,
) -> bool:
    require_some_namespace(caller, cluster_name)

    async def delete(tx: Store) -> None:
        release = await tx.records(RELEASES, caller.scope).get(release_key(cluster_name, name))
        if release is None:
            await refuse_helms_name(tx, caller.scope, cluster_name, name)
            return
        await require_open(tx, caller, release)
        if not (release.marked_for_deletion and has_rights_of(caller, release)):
            _require_no_owner(release)
        after = _for_uninstall(charts, caller, release, skip_hooks=skip_hooks or force)
        if force:
            await records.remove(tx, caller, RELEASES, release)
        elif not _is_uninstalling(release, after.rollout):
            marked = await records.mark_for_deletion(tx, caller, RELEASES, release)
            fields = {name: getattr(after, name) for name in _SET_BY_A_DELETION}
            await tx.records(RELEASES, caller.scope).save(marked, marked.model_copy(update=fields))

    await charts.store.transaction(delete)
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


def proposed_anew(
    charts: Charts, caller: Caller, cluster_name: str, wanted: HelmReleaseIn
) -> tuple[HelmRelease, ReleaseSecrets]:
    require_some_namespace(caller, cluster_name)
    blank = blank_release(caller.account, caller.author, cluster_name, wanted)
    release, secrets = _with_input(charts, caller, blank, ReleaseSecrets(), wanted)
    release.runs_as = identity_after(caller, blank, wanted.run_as)
    return release, secrets


def proposed(
    charts: Charts, caller: Caller, before: HelmRelease, wanted: HelmReleaseIn, *, retries: bool
) -> tuple[HelmRelease, ReleaseSecrets]:
    """What `wanted` makes of a release and its secrets. Nothing is stored. A change of labels or
    of the display name runs nothing, and so leaves the release's rights alone."""
    stored = secrets_of(charts.keys, before)
    after, secrets = _with_input(charts, caller, before, stored, wanted)
    # Whether they make a difference would answer a guess at the hidden ones.
    has_guess = wanted.spec.values not in (None, MASKED_VALUES, {})
    if (
        after.spec != before.spec
        or differ(stored, secrets)
        or (has_guess and not may_read_values(caller, before))
        or asks_for_other_rights(caller, before, wanted.run_as)
        or (retries and (has_failed(before) or lacks_objects(before)))
    ):
        require_may_take_over(caller, before, secrets, wanted.spec)
        after.runs_as = identity_after(caller, before, wanted.run_as)
    return after, secrets


def _with_input(
    charts: Charts,
    caller: Caller,
    before: HelmRelease,
    stored: ReleaseSecrets,
    wanted: HelmReleaseIn,
) -> tuple[HelmRelease, ReleaseSecrets]:
    require_namespace(caller, before)
    wanted = with_chart_named(wanted)
    after, secrets = changed(before, stored, wanted)
    require_own_logins(caller, before, after, secrets, wanted.spec)
    check_address(charts, wanted.spec)
    after.wide_dependencies = wide_dependencies(
        Peer.of(before.document()),
        after.spec.depends_on,
        holds_cluster=caller.may(Action.CHANGE_RELEASE, before.cluster_name),
    )
    secrets = with_lasting_values(charts.catalogue.template_of(after), stored, secrets)
    after.spec = masked(after.spec, secrets)
    return after, secrets


def require_may_uninstall(caller: Caller, release: HelmRelease, secrets: ReleaseSecrets) -> None:
    scripts = ReleaseSecrets(scripts=secrets.scripts)
    require_may_take_over(caller, release, scripts, HelmChartSpecIn())


def _for_uninstall(
    charts: Charts, caller: Caller, release: HelmRelease, *, skip_hooks: bool
) -> HelmRelease:
    after = release.model_copy(deep=True)
    after.runs_as = shared_identity(caller, release)
    has_whole_cluster = caller.may(Action.CHANGE_RELEASE, release.cluster_name)
    after.rollout = release.rollout.next(
        skip_hooks=skip_hooks, may_use_server_rights=has_whole_cluster and bool(release.runs_as)
    )
    if not has_rights_of(caller, release):
        # Its new rights would show the caller all its secrets, and an uninstall needs only scripts.
        kept = ReleaseSecrets(scripts=secrets_of(charts.keys, release).scripts)
        require_may_uninstall(caller, release, kept)
        end_hand_over(release, after, kept)
        after.spec, after.sealed = masked(after.spec, kept), charts.keys.seal(after, kept)
    return after


async def _refuse_duplicate_name(tx: Store, caller: Caller, release: HelmRelease) -> None:
    """The unique index would refuse it too, but without saying what to do instead."""
    name = release.metadata.name
    key = release_key(release.cluster_name, name)
    other = await tx.records(RELEASES, caller.scope).get(key)
    if other and other.namespace != release.namespace:
        raise AlreadyExists(
            f"The {RELEASES.describe(key)} exists already, in namespace {other.namespace!r}. "
            + for_another_namespace(name, release.namespace)
        )


def _is_uninstalling(release: HelmRelease, wanted: Rollout) -> bool:
    last = release.rollout
    asks_for_more = wanted.may_use_server_rights and not last.may_use_server_rights
    same_request = release.marked_for_deletion and last.skip_hooks == wanted.skip_hooks
    return same_request and not (asks_for_more or has_failed(release))


def check_address(charts: Charts, given: HelmChartSpecIn) -> None:
    url = given.chart_repo_url or ""
    if (
        url
        and is_remote(url)
        and (refusal := charts.egress.host_refusal(urlsplit(url).hostname or ""))
    ):
        raise BadInput.at("release.spec.chartRepoURL", refusal)
