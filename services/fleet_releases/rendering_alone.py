"""Rendering a fleet release from its manifest, for a caller who may read none of its secrets."""

import json

from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.fleet_releases.change import blank, changed
from entities.fleet_releases.fleet_release import FleetRelease, FleetReleaseIn
from entities.fleet_releases.spec import FleetSecrets
from entities.fleet_releases.values import ClusterValues, MissingLabel
from entities.labels import selects
from entities.manifests.plan import Step
from entities.records.kind import NAME
from entities.records.record import MASK
from entities.releases.history import for_helm
from entities.releases.values import values_file
from services.records.kinds import Refusal
from services.releases.charts import Charts
from services.releases.rendering_alone import drop_masks, rendered, said, why_not_fetched
from services.releases.uploads import archive_in, with_chart_named


async def render_alone(
    charts: Charts, caller: Caller, step: Step, shown: Document | None
) -> Document | Refusal:
    """Once for each group of clusters whose values differ by more than the cluster's name."""
    wanted: FleetReleaseIn = with_chart_named(step.wanted.model_copy(deep=True))
    before = (
        FleetRelease.model_validate(shown)
        if shown
        else blank(caller.account, caller.author, wanted)
    )
    if reason := why_not_fetched(before.spec, wanted.spec):
        return said(reason)
    has_values = drop_masks(before.spec, wanted.spec)
    overrides = before.spec.overrides if wanted.spec.overrides is None else wanted.spec.overrides
    if f'"{MASK}"' in json.dumps([each.values for each in overrides]):
        has_values, overrides = False, []
    wanted.spec.overrides, before.spec.overrides = overrides, []
    fleet, secrets = changed(before, FleetSecrets(), wanted)
    secrets.archive = archive_in(wanted)
    try:
        values = await _values(charts, caller, fleet, secrets) if has_values else {}
    except MissingLabel as error:
        return said(f"The chart was not rendered. {error}")
    if has_values and not values:
        return said("The chart was not rendered, because it selects no cluster yet.")
    return await rendered(charts, fleet.as_release(), secrets, values)


async def _values(
    charts: Charts, caller: Caller, fleet: FleetRelease, secrets: FleetSecrets
) -> dict[str, bytes]:
    if secrets.manifests:
        return {"": values_file(for_helm(secrets).values, None)}
    clusters = charts.store.records(CLUSTERS, caller.scope)
    values, firsts = ClusterValues(fleet.spec, secrets), dict[str, Document]()
    for cluster in await clusters.documents({}, [NAME, "metadata.labels"]):
        if selects(fleet.spec.cluster_selector, labels := cluster["metadata"].get("labels")):
            firsts.setdefault(values.variant(labels), cluster["metadata"])
    return {
        f"in {it['name']}: ": values_file(values.of(it["name"], it.get("labels")), None)
        for it in firsts.values()
    }
