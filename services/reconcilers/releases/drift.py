"""Detects drift, which is a change made outside the server, and undoes it if the release asks."""

import asyncio
from datetime import timedelta

from adapters.helm import Drift, HelmError, ReleaseState
from entities.base import now
from entities.names import some_of
from entities.releases.status import Step
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.releases.crds import apply_crds, survey_crds
from services.reconcilers.releases.rollout import deploy, fetch, record_deployed
from services.reconcilers.runtime.steps import StopStep, failed, passed
from services.releases.charts import (
    compare_crds,
    is_as_deployed,
    is_foreign,
    is_installed,
    not_ours,
)

_MAX_LINES, _MAX_FIELDS = 50, 10
_REPAIR_PAUSES = (0, 1, 2)


async def check_drift(context: ReleaseContext, latest: ReleaseState | None) -> None:
    release, steps = context.release, context.steps
    steps.current = Step.DRIFT
    for step in steps.names:
        if step not in (Step.DEPLOY, Step.DRIFT):
            steps.carry_over(step)
    if is_foreign(release, latest):
        # Adopting it again here would have two records take it from each other for ever.
        steps.report(Step.DEPLOY, failed(not_ours(release), "NOT_OWNED"))
        _report(context, "Somebody else has taken the release over.")
    elif latest and is_as_deployed(release, latest) and await context.may_restore(latest):
        await _check_objects(context, latest)
    else:
        await _check_revision(context, latest)
    release.end_repairs()


async def _check_objects(context: ReleaseContext, latest: ReleaseState) -> None:
    release = context.release
    unchecked = await survey_crds(context)
    found, remarks = await _compare(context, latest)
    record_deployed(context, latest)
    has_work = found or (release.status.outdated_crds and release.is_to_be_repaired)
    if has_work and (release.corrects_drift or release.is_to_be_completed):
        _report_objects(context, found, remarks)
        await _correct(context, latest)
        found, remarks = await _compare(context, latest)
    _report_objects(context, found, [*remarks, *filter(None, [unchecked])])


async def _compare(context: ReleaseContext, latest: ReleaseState) -> tuple[list[Drift], list[str]]:
    release = context.release
    crds = await compare_crds(context.helm, release)
    release.status.outdated_crds = crds.outdated
    return crds.missing + await context.helm.drift(latest, release.spec.drift_ignore), crds.remarks


async def _correct(context: ReleaseContext, latest: ReleaseState) -> None:
    """A one-off repair gives up when refused, or it would keep undoing later edits."""
    release = context.release
    if not (release.is_to_be_repaired or release.is_to_be_completed):
        return await _put_back(context, latest)
    for pause in _REPAIR_PAUSES:
        await asyncio.sleep(pause)
        try:
            return await _put_back(context, latest)
        except HelmError as error:
            if (error.failure and not error.permanent) or context.helm.rights.denial_in(error):
                raise
            refusal = str(error)
    release.end_repairs()
    raise StopStep(failed("The drift cannot be repaired.", "DRIFT", refusal, permanent=True))


async def _put_back(context: ReleaseContext, latest: ReleaseState) -> None:
    release, helm = context.release, context.helm
    crds = await compare_crds(helm, release)
    if crds.missing or (crds.outdated and release.is_to_be_repaired):
        await apply_crds(context, await context.chart())
        release.status.last_drift_correction = now()
    if await helm.correct(
        latest, release.spec.drift_ignore, only_missing=not release.corrects_drift
    ):
        release.status.last_drift_correction = now()


async def _check_revision(context: ReleaseContext, latest: ReleaseState | None) -> None:
    release, steps = context.release, context.steps
    if latest and latest.is_pending:
        if now() - latest.updated < timedelta(seconds=release.spec.timeout_seconds):
            steps.carry_over(Step.DEPLOY)
            message = f"Helm is at work on revision {latest.revision}."
            _report(context, message)
            if release.is_to_be_repaired:
                raise StopStep(failed(f"{message} The repair waits for it.", "PENDING"))
            return
        await context.helm.recover()
        latest = await context.observe()
    if latest and is_as_deployed(release, latest):
        change = f"Helm's record of revision {latest.revision} is not the one that the server made."
    elif latest and is_installed(latest):
        change = (
            f"Revision {latest.revision} is {latest.status}, and the server did not ask for it."
        )
    else:
        change = "The release was uninstalled behind the server's back."
    _report(context, change)
    if release.corrects_drift:
        latest = await deploy(context, await fetch(context), may_adopt=False)
        record_deployed(context, latest)
        release.status.last_drift_correction, steps.current = now(), Step.DRIFT
        await _check_objects(context, latest)
    elif latest and latest.status == "deployed":
        steps.carry_over(Step.DEPLOY)
        if not await context.may_restore(latest):
            return
        if release.is_to_be_completed:
            await _correct(context, latest)
        _report(context, change, (await _compare(context, latest))[0])
    else:
        steps.report(Step.DEPLOY, failed(f"{change} Update it to deploy it again.", "DRIFT"))


def _report_objects(context: ReleaseContext, found: list[Drift], remarks: list[str]) -> None:
    status, remarks = context.release.status, remarks[:_MAX_LINES]
    if found:
        message = f"{len(found)} of the release's objects changed behind the server's back."
        return _report(context, "\n".join([message, *remarks]), found)
    status.drifted, status.drifted_resources = False, []
    return context.steps.report(
        Step.DRIFT, passed("\n".join(remarks) or "The cluster matches the release.")
    )


def _report(context: ReleaseContext, message: str, found: list[Drift] | None = None) -> None:
    """An edit leaves a release ready, since an autoscaler or a hotfix is no outage."""
    status, found = context.release.status, found or []
    status.drifted, status.drifted_resources = True, [each.resource for each in found]
    detail = "\n".join(map(_line, found[:_MAX_LINES]))
    if missing := [each.resource for each in found if each.missing]:
        names = some_of([f"{each.kind} {each.name}" for each in missing], _MAX_FIELDS)
        message = f"The cluster lacks {names}. infra_repairHelmRelease undoes that. {message}"
        context.steps.report(Step.DRIFT, failed(message, "DRIFT", detail))
    else:
        context.steps.report(Step.DRIFT, passed(message, detail))


def _line(drift: Drift) -> str:
    more = ", …" if len(drift.fields) > _MAX_FIELDS else ""
    what = "deleted" if drift.missing else ", ".join(drift.fields[:_MAX_FIELDS]) + more
    return f"{drift.resource.kind} {drift.resource.name}: {what}"
