"""Drafts the manifest of a release that somebody else installed, from the cluster itself."""

from adapters.helm import HelmError, Release, ReleaseState
from adapters.kubernetes import Failure
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.charts.chart import ChartError
from entities.errors import Conflict, NotFound, Unavailable
from entities.events.event import AUDIT, AuditAction, AuditEntry
from entities.mirror.installed_releases import INSTALLED_RELEASES
from entities.records.kind import NAME
from entities.releases.adoption import AdoptionRequest, HelmAdoption
from entities.releases.authority import identity_of
from entities.releases.change import blank_release
from entities.releases.release import RELEASES, HelmReleaseIn
from entities.validation import validated
from services.backend import Backend
from services.releases.access import require_open
from services.releases.changes import proposed_anew
from services.releases.revisions import live_release

_UNTRUSTED = (
    "The members of its namespace may have edited Helm's record, so with your wider rights the "
    "chart would be deployed over it."
)


async def draft_adoption(backend: Backend, caller: Caller, wanted: AdoptionRequest) -> Document:
    for action in (Action.CHANGE_RELEASE, Action.READ_RELEASE_SECRETS):
        caller.require(action, wanted.cluster_name, wanted.namespace)
    await _require_unmanaged(backend.store, caller, wanted)
    named = {"metadata": {"name": wanted.release_name, "namespace": wanted.namespace}}
    blank = blank_release(
        caller.account, caller.author, wanted.cluster_name, validated(HelmReleaseIn, named)
    )
    blank.runs_as = identity_of(caller, wanted.cluster_name)
    await require_open(backend.store, caller, blank)
    try:
        async with live_release(backend, caller, blank) as helm:
            if (live := await helm.in_force()) is None:
                raise NotFound(
                    f"No Helm release {wanted.release_name!r} is installed in namespace "
                    f"{wanted.namespace!r} of cluster {wanted.cluster_name!r}."
                )
            obstacle = await _obstacle(helm, live)
            values = await helm.values_of(live) if wanted.with_values else {}
    except HelmError as error:
        is_final = error.permanent or error.failure is Failure.PERMISSION
        raise (Conflict if is_final else Unavailable)(str(error)) from None
    warnings = await _check_repository(backend, caller, wanted, live)
    if values:
        await _audit_read(backend.store, caller, wanted)
    return HelmAdoption(
        manifest=wanted.manifest(live.chart_name, live.chart_version, values),
        revision=live.revision,
        obstacle=obstacle,
        warnings=warnings,
    ).document()


async def _require_unmanaged(store: Store, caller: Caller, wanted: AdoptionRequest) -> None:
    where = {
        "clusterName": wanted.cluster_name,
        "metadata.namespace": wanted.namespace,
        "spec.releaseName": wanted.release_name,
    }
    for each in await store.records(RELEASES, caller.scope).documents(where, [NAME]):
        raise Conflict(
            f"The Helm release {wanted.release_name!r} already has the record "
            f"{value_at(each, NAME)!r}. Read that record's manifest, or update it."
        )


async def _obstacle(helm: Release, live: ReleaseState) -> str | None:
    latest = await helm.state() or live
    if latest.status != "deployed":
        return f"Its latest revision, {latest.revision}, is {latest.status}."
    return None if await helm.guard.trusts(live) else _UNTRUSTED


async def _check_repository(
    backend: Backend, caller: Caller, wanted: AdoptionRequest, live: ReleaseState
) -> list[str]:
    """An adoption fetches nothing, so a wrong repository would show only at the next change."""
    manifest = wanted.manifest(live.chart_name, live.chart_version, {})
    given = validated(HelmReleaseIn, {key: manifest[key] for key in ("metadata", "spec")})
    release, secrets = proposed_anew(backend.charts, caller, wanted.cluster_name, given)
    warnings = []
    if release.spec.sealed_url_id:
        warnings.append("The repository's URL holds a secret, and so does the manifest.")
    try:
        await backend.charts.fetch(release, secrets)
    except ChartError as error:
        warnings.append(f"The chart could not be fetched, which its next change needs: {error}")
    return warnings


async def _audit_read(store: Store, caller: Caller, wanted: AdoptionRequest) -> None:
    event = AuditEntry(
        account_name=caller.account,
        display_name=wanted.release_name,
        created_by=caller.author,
        action=AuditAction.READ_VALUES,
        subject_kind=INSTALLED_RELEASES.name,
        cluster_name=wanted.cluster_name,
        namespace=wanted.namespace,
        request_id=caller.request_id,
    )
    await store.transaction(lambda tx: tx.records(AUDIT, caller.whole_account).insert(event))
