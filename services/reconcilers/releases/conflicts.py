"""Stopping a deploy or a rollback before it overwrites what somebody else has set.

Helm would stop too, but only halfway through the objects, and not at all if it applies on the
client or writes a Secret's `stringData`.
"""

from collections.abc import Awaitable, Callable

from adapters.helm import Forecast
from entities.base import now
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.runtime.steps import StopStep, failed
from services.releases.charts import deletions_of_adoption, is_ours

CONFLICT = "CONFLICT"
REMEDY = (
    "Make the values agree with those fields or leave them out of the chart, or set "
    "spec.forceConflicts: true to overwrite them."
)
_MAX_LINES = 200


async def refuse_conflicts(
    context: ReleaseContext, foresee: Callable[[], Awaitable[Forecast]]
) -> None:
    release = context.release
    if release.spec.force_conflicts:
        return
    forecast = await foresee()
    if deletions := deletions_of_adoption(release, await context.helm.state(), forecast):
        raise StopStep(failed(f"Helm was not run. {deletions}", CONFLICT, permanent=True))
    conflicts = forecast.conflicts
    if conflicts and release.corrects_drift and await _put_back(context):
        conflicts = (await foresee()).conflicts
    if conflicts:
        lines = [str(each) for each in conflicts[:_MAX_LINES]]
        if more := conflicts[_MAX_LINES:]:
            lines.append(f"{len(more)} more, which infra_diffHelmRelease lists")
        message = "Helm was not run, because it would overwrite fields that others have set."
        raise StopStep(failed(f"{message} {REMEDY}", CONFLICT, "\n".join(lines), permanent=True))


async def _put_back(context: ReleaseContext) -> bool:
    """Undo the drift from the deployed revision. False if no revision is deployed."""
    release, latest = context.release, await context.helm.state()
    if latest is None or latest.status != "deployed" or not is_ours(release, latest):
        return False
    if not await context.may_restore(latest):
        return False
    if await context.helm.correct(latest, release.spec.drift_ignore):
        release.status.last_drift_correction = now()
    return True
