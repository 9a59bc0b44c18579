"""Taking a release out of its cluster. One that is somebody else's stays."""

from adapters.helm import HelmError, ReleaseState
from entities.releases.spec import Hook
from entities.releases.status import Step
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.releases.hooks import remove_hooks, run_hook
from services.reconcilers.releases.rollout import helm_failure
from services.releases.charts import is_ours


async def uninstall(context: ReleaseContext, latest: ReleaseState | None) -> None:
    release, checks = context.release, context.checks
    spec, ledger = release.spec, release.status.ledger
    if latest and is_ours(release, latest):
        await run_hook(context, Hook.PRE_UNINSTALL)
        ledger.uninstalling = True
        await checks.running(Step.UNINSTALL)
        try:
            await context.helm.uninstall(wait=spec.wait, timeout=spec.timeout_seconds)
        except HelmError as error:
            raise await helm_failure(context, "uninstall", error) from None
        await context.observe()
    if ledger.uninstalling:
        for step in checks.steps[: checks.steps.index(Step.UNINSTALL) + 1]:
            checks.still_passed(step)
        await run_hook(context, Hook.POST_UNINSTALL)
    checks.current = Step.UNINSTALL
    await remove_hooks(context)
