"""Rendering a release from its manifest, for a caller who may read none of its secrets.

The caller chooses the chart, and a chart can put whatever it is given into an error. So it gets no
cluster, which leaves `lookup` empty, and the stored release is never opened.
"""

import json

from adapters.helm import HelmError
from entities.access.rules import Caller
from entities.base import Document
from entities.charts.chart import ChartError
from entities.manifests.apply import ReleasePreview
from entities.manifests.plan import Step
from entities.records.record import MASK
from entities.releases.change import blank_release, changed
from entities.releases.release import HelmRelease, HelmReleaseIn
from entities.releases.spec import HelmChartSpec, HelmChartSpecIn, Hook, ReleaseSecrets
from entities.releases.values import values_file
from services.records.kinds import Refusal
from services.releases.charts import Charts


async def render_alone(
    charts: Charts, caller: Caller, step: Step, shown: Document | None
) -> Document | Refusal:
    """`shown` is the stored release, without its sealed part."""
    found = await _render(charts, caller, step, shown)
    if isinstance(found, Refusal):
        return found
    return {"release": ReleasePreview(values=[], not_checked=found)}


async def _render(
    charts: Charts, caller: Caller, step: Step, shown: Document | None
) -> str | Refusal:
    if not isinstance(step.wanted, HelmReleaseIn):
        return "A template's fields were not checked, and its chart was not rendered."
    wanted = step.wanted.model_copy(deep=True)
    before = blank_release(caller.account, caller.author, step.cluster_name, wanted)
    if shown:
        before = HelmRelease.model_validate(shown)
    if _needs_stored_login(before.spec, wanted.spec):
        return "The chart was not fetched, because that takes a stored login."
    lacks_values = _needs_stored_values(before.spec, wanted.spec)
    unused = {*Hook, *(("values", "valuesYaml") if lacks_values else ())}
    for name, field in HelmChartSpecIn.model_fields.items():
        if field.alias in unused:
            setattr(wanted.spec, name, None)
    release, secrets = changed(before, ReleaseSecrets(), wanted)
    spec, verb = release.spec, "fetched"
    try:
        chart = await charts.fetch(release, secrets)
        is_adoption = spec.adopt and not (secrets.values or secrets.values_yaml)
        if lacks_values or is_adoption or spec.values_from:
            return "The chart was not rendered, because some values are not in the manifest."
        verb, values = (
            "rendered without its cluster",
            values_file(secrets.values, secrets.values_yaml),
        )
        await charts.helm.render_offline(chart, values, release.namespace, spec.release_name)
    except (ChartError, HelmError) as error:
        if error.permanent:
            return Refusal(str(error))
        return f"The chart could not be {verb}: {str(error).rstrip('.')}."
    return f"Version {chart.version} of the chart renders, without its cluster and `lookup`."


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
