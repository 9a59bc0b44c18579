"""What a proposed release would do to the live objects, and what would stop it."""

import asyncio
from dataclasses import dataclass, field

from adapters.helm import HelmError, Release, ReleaseState
from entities.base import value_at
from entities.charts.chart import ChartError
from entities.charts.plain_manifests import MANIFESTS_CHART
from entities.errors import Conflict
from entities.releases.diff import HelmFieldConflict, HelmReleaseDiff, HelmResourceChange
from entities.releases.hidden_credentials import HiddenCredentials, SourcedTexts
from entities.releases.history import for_helm
from entities.releases.release import HelmRelease
from entities.releases.rendered_diff import ObjectChange, diff_objects
from entities.releases.spec import Hook, ReleaseSecrets
from entities.releases.value_changes import credentials_in
from entities.releases.values import values_file
from entities.templates.values import current_values
from services.releases.charts import (
    Charts,
    asks_for_what_is_deployed,
    compare_crds,
    deletions_of_adoption,
    is_as_deployed,
    is_foreign,
    keep_what_is_live,
    not_ours,
    outdated_crd,
    writing_of,
)
from services.releases.sourced_values import hide_deployed, hide_read, read_sources


@dataclass
class _Findings:
    version: str
    deploys: bool
    changes: list[ObjectChange]
    warnings: list[str] = field(default_factory=list)
    conflicts: list[HelmFieldConflict] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


async def diff_of(
    charts: Charts,
    helm: Release,
    release: HelmRelease,
    secrets: ReleaseSecrets,
    *,
    earlier: ReleaseSecrets,
    deploys: bool,
    hides_credentials: bool,
) -> HelmReleaseDiff:
    """`earlier` are the secrets that the release has now."""
    sourced, sources = SourcedTexts(), ""
    latest = await helm.state()
    is_deployed = latest is None or latest.status == "deployed"
    for revision in [latest] if is_deployed else [latest, await helm.in_force()]:
        await hide_deployed(sourced, helm, revision, secrets, earlier)
    if release.spec.values_from:
        sources = await read_sources(charts.store, helm.rights.client, release)
        await hide_read(sourced, sources)
    try:
        whole = for_helm(secrets, sources)
        found = await _findings(charts, helm, release, whole, latest, deploys=deploys)
    except HelmError as error:
        if not helm.rights.denial_in(error):
            error.args = (sourced.hidden_in(str(error)),)
        raise
    hidden = HiddenCredentials((), sourced) if sourced else None
    if hides_credentials and found.changes:
        hidden = HiddenCredentials(await _credentials(helm, secrets), sourced)
    changes = await asyncio.to_thread(diff_objects, found.changes, hidden)
    shown = hidden.in_message if hidden else str
    is_stopped = found.refusals or (found.conflicts and not release.spec.force_conflicts)
    return HelmReleaseDiff(
        chart_version=found.version,
        changes=[HelmResourceChange(**vars(each)) for each in changes],
        deploys=found.deploys,
        conflicts=found.conflicts,
        refusals=list(map(shown, found.refusals)),
        is_blocked=found.deploys and bool(is_stopped),
        warnings=list(map(shown, found.warnings)),
    )


async def _findings(
    charts: Charts,
    helm: Release,
    release: HelmRelease,
    secrets: ReleaseSecrets,
    latest: ReleaseState | None,
    *,
    deploys: bool,
) -> _Findings:
    spec = release.spec
    staying = latest if latest and not deploys and is_as_deployed(release, latest) else None
    if is_foreign(release, latest):
        if not spec.adopt:
            raise Conflict(not_ours(release))
        staying = await keep_what_is_live(helm, release, secrets)
    if staying and await helm.guard.trusts(staying):
        found = await _drift(helm, release, staying)
        if is_foreign(release, latest):
            try:
                await charts.fetch(release, secrets)
            except ChartError as error:
                found.warnings.append(f"The chart cannot be fetched for later changes: {error}.")
        return found
    return await _deploy(charts, helm, release, secrets, latest, deploys=deploys)


async def _drift(helm: Release, release: HelmRelease, staying: ReleaseState) -> _Findings:
    """Rendering again would show the chart's random values and its placeholders as changes."""
    crds = await compare_crds(helm, release)
    drift = crds.missing + await helm.drift(staying, release.spec.drift_ignore)
    changes = [each.correction for each in drift]
    return _Findings(staying.chart_version, deploys=False, changes=changes, warnings=crds.remarks)


async def _deploy(
    charts: Charts,
    helm: Release,
    release: HelmRelease,
    secrets: ReleaseSecrets,
    latest: ReleaseState | None,
    *,
    deploys: bool,
) -> _Findings:
    spec, chart = release.spec, await charts.fetch(release, secrets)
    values = values_file(secrets.values, secrets.values_yaml)
    await helm.check_deploy(chart, values, spec.crds, take_ownership=spec.adopt)
    rendering = await helm.rendering(chart, values, take_ownership=spec.adopt)
    forecast = await helm.forecast(rendering.manifest, writing_of(release))
    is_stopped = forecast.conflicts and not spec.force_conflicts
    if latest and is_stopped and await asks_for_what_is_deployed(helm, release, secrets, chart):
        return await _drift(helm, release, latest)
    found = _Findings(chart.version, deploys, forecast.changes, conflicts=forecast.conflicts)
    if deletions := deletions_of_adoption(release, latest, forecast):
        found.refusals.append(deletions)
    for plan in await helm.plan_definitions(chart, values, spec.crds):
        if plan.change:
            found.changes.append(plan.change)
        elif plan.obstacle:
            found.warnings.append(outdated_crd(plan.target.ref.name, plan.obstacle))
    may_change = rendering.may_run_hooks_first or Hook.PRE_INSTALL in secrets.scripts
    redefined = _redefined_kinds(found.changes)
    for each in forecast.refusals:
        if each.resource.kind not in redefined:
            is_certain = each.is_certain and not may_change
            (found.refusals if is_certain else found.warnings).append(str(each))
    return found


def _redefined_kinds(changes: list[ObjectChange]) -> set[str]:
    """The cluster judged their objects by the schemas that the deploy replaces."""
    return {
        str(value_at(each.proposed, "spec.names.kind"))
        for each in changes
        if each.resource.kind == "CustomResourceDefinition"
        and each.proposed
        and value_at(each.live or {}, "spec") != each.proposed.get("spec")
    }


async def _credentials(helm: Release, secrets: ReleaseSecrets) -> list[str]:
    """Those of the proposed values, and of the values that the live objects came from."""
    live = (await helm.state(), await helm.in_force())
    # The values of plain manifests are whole objects.
    revisions = {each.revision for each in live if each and each.chart_name != MANIFESTS_CHART}
    values = [current_values(secrets), *[await helm.values(each) for each in revisions]]
    return [text for each in values for text in credentials_in(each)]
