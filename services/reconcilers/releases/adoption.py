"""Taking over a release that somebody else installed."""

from entities.charts.change import repository_of
from entities.releases.release import OWNER_LABEL, ROLLOUT_LABEL
from entities.releases.spec import Hook
from entities.releases.status import Step
from services.reconcilers.releases.context import ReleaseContext
from services.releases.charts import keep_what_is_live


async def adopt_as_it_is(context: ReleaseContext) -> bool:
    """Mark the release as ours without running Helm. False if the spec asks for a change."""
    release, checks, helm = context.release, context.checks, context.helm
    unchanged = await keep_what_is_live(helm, release, context.secrets)
    release.sealed = context.backend.keys.seal(release, context.secrets)
    if unchanged is None:
        return False
    ledger = release.status.ledger
    ledger.repositories[release.rollout.label], ledger.crds = repository_of(release.spec), None
    checks.passed(Step.CHART, f"{unchanged.chart_name} {unchanged.chart_version}, as adopted")
    for hook in (Hook.PRE_INSTALL, Hook.POST_INSTALL):
        if hook in checks.steps:
            checks.passed(hook.value, "Not run, because the adoption changed nothing.")
    # Once the labels are there, nothing would read the live values again.
    await checks.running(Step.DEPLOY, f"Adopting revision {unchanged.revision}.")
    labels = {OWNER_LABEL: release.id, ROLLOUT_LABEL: release.rollout.label}
    await helm.label(labels, unchanged.revision)
    return True
