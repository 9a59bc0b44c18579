"""Rendering a release from its manifest, for a caller who may read none of its secrets.

The caller chooses the chart, and a chart can put whatever it is given into an error. So it gets no
cluster, which leaves `lookup` empty, and the stored release is never opened.
"""

import json
from collections.abc import Mapping

from adapters.helm import HelmError
from entities.access.rules import Caller
from entities.base import Document
from entities.charts.chart import ChartError
from entities.charts.plain_manifests import MANIFESTS_URL
from entities.charts.uploads import is_upload
from entities.manifests.apply import ReleasePreview
from entities.manifests.plan import Step
from entities.records.record import MASK
from entities.releases.change import blank_release, changed
from entities.releases.history import for_helm
from entities.releases.release import HelmRelease, HelmReleaseIn
from entities.releases.spec import HelmChartSpec, HelmChartSpecIn, Hook, ReleaseSecrets
from entities.releases.values import values_file
from services.records.kinds import Refusal
from services.releases.charts import Charts
from services.releases.uploads import archive_in, with_chart_named


async def render_alone(
    charts: Charts, caller: Caller, step: Step, shown: Document | None
) -> Document | Refusal:
    """`shown` is the stored release, without its sealed part."""
    if not isinstance(step.wanted, HelmReleaseIn):
        return said("A template's fields were not checked, and its chart was not rendered.")
    wanted = with_chart_named(step.wanted.model_copy(deep=True))
    before = blank_release(caller.account, caller.author, step.cluster_name, wanted)
    if shown:
        before = HelmRelease.model_validate(shown)
    if reason := why_not_fetched(before.spec, wanted.spec):
        return said(reason)
    has_values = drop_masks(before.spec, wanted.spec)
    release, secrets = changed(before, ReleaseSecrets(), wanted)
    secrets.archive = archive_in(wanted)
    own = for_helm(secrets)
    values = values_file(own.values, own.values_yaml)
    is_adoption = release.spec.adopt and not (own.values or own.values_yaml)
    return await rendered(
        charts, release, secrets, {"": values} if has_values and not is_adoption else {}
    )


async def rendered(
    charts: Charts, release: HelmRelease, secrets: ReleaseSecrets, values: Mapping[str, bytes]
) -> Document | Refusal:
    """`values` are values files, each by the words that begin its errors."""
    # A fleet's releases share a chart that its login has fetched.
    release, verb, place = release.model_copy(update={"fleet_release": None}), "fetched", ""
    try:
        chart = await charts.fetch(release, secrets)
        if not values or release.spec.values_from:
            return said("The chart was not rendered, because some values are not in the manifest.")
        verb = "rendered without its cluster"
        for place in values:
            name = release.spec.release_name
            await charts.helm.render_offline(chart, values[place], release.namespace, name)
    except (ChartError, HelmError) as error:
        if error.permanent:
            return Refusal(f"{place}{error}")
        return said(f"The chart could not be {verb}: {str(error).rstrip('.')}.")
    return said(f"Version {chart.version} of the chart renders, without its cluster and `lookup`.")


def said(text: str) -> Document:
    return {"release": ReleasePreview(values=[], not_checked=text)}


def why_not_fetched(stored: HelmChartSpec, given: HelmChartSpecIn) -> str | None:
    url = given.chart_repo_url or stored.chart_repo_url
    if (is_upload(url) and not given.local_chart) or (
        url == MANIFESTS_URL and given.manifests in (None, MASK)
    ):
        return "Nothing was rendered, because that takes the stored chart or manifests."
    if _needs_stored_login(stored, given):
        return "The chart was not fetched, because that takes a stored login."
    return None


def drop_masks(stored: HelmChartSpec, given: HelmChartSpecIn) -> bool:
    """Leaves out what may stand for a stored secret. Returns whether all values are given."""
    has_values = bool(given.manifests) or not _needs_stored_values(stored, given)
    unused = {*Hook, *(() if has_values else ("values", "valuesYaml"))}
    for name, field in HelmChartSpecIn.model_fields.items():
        if field.alias in unused:
            setattr(given, name, None)
    return has_values


def _needs_stored_login(stored: HelmChartSpec, given: HelmChartSpecIn) -> bool:
    def after(name: str) -> object:
        return getattr(stored if getattr(given, name) is None else given, name)

    login = given.repo_credentials
    return bool(
        after("provider_secret_name")
        or (login.password == MASK if login else stored.repo_credentials)
        or (after("repo_cert_pem") and given.repo_key_pem in (None, MASK))
        or MASK in str(after("chart_repo_url"))
    )


def _needs_stored_values(stored: HelmChartSpec, given: HelmChartSpecIn) -> bool:
    if given.values or given.values_yaml:
        return given.values_yaml == MASK or f'"{MASK}"' in json.dumps(given.values)
    keeps_map = stored.values and given.values is None
    return bool(keeps_map or (stored.values_yaml and given.values_yaml is None))
