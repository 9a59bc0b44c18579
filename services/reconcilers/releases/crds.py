"""Keeping the CRDs under a chart's `crds/` in the cluster, and remembering them."""

from adapters.helm import DefinitionPlan, HelmError
from entities.charts.chart import Chart, ChartError
from services.reconcilers.releases.context import ReleaseContext
from services.releases.charts import crd_policy


async def apply_crds(context: ReleaseContext, chart: Chart) -> None:
    release, helm = context.release, context.helm
    plans = await helm.plan_definitions(chart, context.values, crd_policy(release))
    await helm.definitions.carry_out(plans)
    _remember(context, plans, is_carried_out=True)


async def survey_crds(context: ReleaseContext) -> str:
    """Learn the chart's CRDs if no deploy has, as after an adoption. Returns why that failed."""
    release = context.release
    if release.status.ledger.crds is not None:
        return ""
    try:
        chart = await context.chart()
        plans = await context.helm.plan_definitions(chart, context.values, crd_policy(release))
    except ChartError as error:
        return f"The chart cannot be fetched, so its CRDs were not compared: {error}."
    except HelmError as error:
        if error.failure:
            raise
        return "Helm cannot read the chart's CRDs, so they were not compared."
    _remember(context, plans, is_carried_out=False)
    return ""


def _remember(
    context: ReleaseContext, plans: list[DefinitionPlan], *, is_carried_out: bool
) -> None:
    is_rollback = bool(context.release.rollout.rollback_to)
    found = (
        each.expectation(is_carried_out=is_carried_out, is_rollback=is_rollback) for each in plans
    )
    context.release.status.ledger.crds = [each for each in found if each]
