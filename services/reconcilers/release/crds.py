"""Keeping the CRDs under a chart's `crds/` in the cluster, and remembering them."""

from adapters.helm import HelmError
from entities.chart import Chart, ChartError
from entities.helm_values import values_file
from entities.release_status import ChartCrd
from services.reconcilers.release.session import Session
from services.release_helm import chart_of, crd_policy


async def apply_crds(session: Session, chart: Chart) -> None:
    release, helm = session.release, session.helm
    plans = await helm.plan_definitions(chart, _values(session), crd_policy(release))
    await helm.definitions.carry_out(plans)
    _remember(session, [plan.expectation(is_carried_out=True) for plan in plans])


async def survey_crds(session: Session) -> str:
    """Learn the chart's CRDs if no deploy has, as after an adoption. Returns why that failed."""
    release = session.release
    if release.status.ledger.crds is not None:
        return ""
    try:
        chart = await chart_of(session.backend, release, session.secrets)
        plans = await session.helm.plan_definitions(chart, _values(session), crd_policy(release))
    except ChartError as error:
        return f"The chart cannot be fetched, so its CRDs were not compared: {error}."
    except HelmError as error:
        if error.failure:
            raise
        return "Helm cannot read the chart's CRDs, so they were not compared."
    _remember(session, [plan.expectation(is_carried_out=False) for plan in plans])
    return ""


def _remember(session: Session, found: list[ChartCrd | None]) -> None:
    release = session.release
    # After a rollback the CRDs are meant to be newer than the chart's.
    release.status.ledger.crds = [
        each for each in found if each and not (each.obstacle and release.rollout.rollback_to)
    ]


def _values(session: Session) -> bytes:
    return values_file(session.secrets.values, session.secrets.values_yaml)
