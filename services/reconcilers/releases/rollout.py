"""Installing, adopting, upgrading and rolling back, with the hooks around that."""

from contextlib import suppress
from functools import partial

from adapters.helm import Forecast, HelmError, ReleaseState, Rendering, Untrusted
from adapters.kubernetes import Failure, KubeClient, tolerating
from entities.base import Document, value_at
from entities.charts.change import repository_of
from entities.charts.chart import Chart
from entities.releases.release import OWNER_LABEL, ROLLOUT_LABEL, HelmRelease
from entities.releases.spec import Hook
from entities.releases.status import Step
from services.reconcilers.releases.conflicts import CONFLICT, REMEDY, refuse_conflicts
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.releases.crds import apply_crds
from services.reconcilers.releases.hooks import run_hook
from services.reconcilers.runtime.steps import StopStep, failed, passed
from services.reconcilers.workloads.pod_diagnosis import diagnose
from services.releases.charts import (
    asks_for_what_is_deployed,
    crd_policy,
    is_foreign,
    is_installed,
    is_ours,
    keep_what_is_live,
    not_ours,
    writing_of,
)

# A node loses these taints once it is up.
_STARTUP_TAINTS = ("node.kubernetes.io/not-ready", "node.cloudprovider.kubernetes.io/uninitialized")


async def roll_out(context: ReleaseContext, latest: ReleaseState | None) -> ReleaseState:
    release, steps = context.release, context.steps
    steps.current = Step.DEPLOY
    if latest is None or not (
        _is_result(release, latest) and await context.helm.guard.trusts(latest)
    ):
        _require_ownership(release, latest, may_adopt=release.spec.adopt)
        if target := release.rollout.rollback_to:
            latest = await _roll_back(context, target)
        elif is_foreign(release, latest) and await _adopt_as_it_is(context):
            latest = await _result(context)
        else:
            latest = await _install_or_upgrade(context)
    if release.spec.adopt:
        # A rollback by hand brings its target's labels, and must not disown the release.
        await context.helm.label({OWNER_LABEL: release.id})
    for step in steps.names[: steps.names.index(Step.DEPLOY)]:
        steps.carry_over(step)
    record_deployed(context, latest)
    await run_hook(context, Hook.POST_INSTALL)
    release.status.ledger.finished = release.rollout.number
    return latest


async def _adopt_as_it_is(context: ReleaseContext) -> bool:
    """Mark the release as ours without running Helm. False if the spec asks for a change."""
    release, steps, helm = context.release, context.steps, context.helm
    ledger = release.status.ledger
    unchanged = await keep_what_is_live(helm, release, context.given)
    release.sealed = context.charts.keys.seal(release, context.secrets)
    live = unchanged or await helm.in_force()
    ledger.adopted_revision = live.revision if live and live.status == "deployed" else None
    if unchanged is None:
        return False
    ledger.repositories[release.rollout.label], ledger.crds = repository_of(release.spec), None
    steps.report(
        Step.CHART, passed(f"{unchanged.chart_name} {unchanged.chart_version}, as adopted")
    )
    for hook in (Hook.PRE_INSTALL, Hook.POST_INSTALL):
        if hook in steps.names:
            steps.report(hook.value, passed("Not run, because the adoption changed nothing."))
    # Once the labels are there, nothing would read the live values again.
    await steps.begin(Step.DEPLOY, f"Adopting revision {unchanged.revision}.")
    await helm.label(context.labels(unchanged), unchanged.revision)
    return True


async def _install_or_upgrade(context: ReleaseContext) -> ReleaseState:
    release, steps = context.release, context.steps
    chart = await fetch(context)
    if release.waits_if_pods_run:
        release.spec.wait, release.waits_if_pods_run = (
            await _can_run_pods(context.server_kube),
            False,
        )
    if Hook.PRE_INSTALL in steps.names and not steps.is_done(Hook.PRE_INSTALL.value):
        steps.current = Step.DEPLOY
        try:
            await _require_rights(context, chart, may_adopt=release.spec.adopt)
            await _refuse_conflicts(context, chart, may_adopt=release.spec.adopt)
        except HelmError as error:
            # The script may provide what the chart needs in order to render.
            if context.helm.rights.denial_in(error):
                raise
    await run_hook(context, Hook.PRE_INSTALL)
    try:
        return await deploy(context, chart, may_adopt=release.spec.adopt)
    except StopStep as stop:
        # The conflict that blocked a change must not also block reverting it.
        if stop.outcome.reason == CONFLICT and await asks_for_what_is_deployed(
            context.helm, release, context.given, chart
        ):
            return await _result(context)
        raise


async def _require_rights(context: ReleaseContext, chart: Chart, *, may_adopt: bool) -> None:
    policy = crd_policy(context.release)
    await context.helm.check_deploy(chart, context.values, policy, take_ownership=may_adopt)


async def _refuse_conflicts(
    context: ReleaseContext, chart: Chart, *, may_adopt: bool
) -> Rendering | None:
    """What the chart gives, if it had to be rendered."""
    helm, rendered = context.helm, None

    async def foresee() -> Forecast:
        nonlocal rendered
        rendered = await helm.rendering(
            chart, context.values, take_ownership=may_adopt, validates=False
        )
        return await helm.forecast(rendered.manifest, writing_of(context.release))

    if may_adopt or is_installed(await helm.state()):
        await refuse_conflicts(context, foresee)
    return rendered


async def fetch(context: ReleaseContext) -> Chart:
    release, spec, status = context.release, context.release.spec, context.release.status
    await context.steps.begin(Step.CHART)
    chart = await context.chart()
    status.resolved_version, status.chart_digest = chart.version, chart.digest
    status.ledger.resolved_for = spec.chart
    repository = repository_of(spec, chart.digest)
    status.ledger.repositories[release.rollout.label] = repository
    context.steps.report(Step.CHART, passed(chart.summary))
    return chart


async def deploy(context: ReleaseContext, chart: Chart, *, may_adopt: bool) -> ReleaseState:
    release, spec, helm = context.release, context.release.spec, context.helm
    await context.steps.begin(Step.DEPLOY, f"Deploying {chart.name} {chart.version}.")
    # Read again: a download and a hook have run since the first read.
    latest = await helm.state()
    _require_ownership(release, latest, may_adopt=may_adopt)
    await helm.recover()
    labels = context.labels(latest)
    findings: list[str] = []

    async def look_at_pods(error: HelmError) -> None:
        findings.append(await diagnose(context.kube, error.resources))

    try:
        await _require_rights(context, chart, may_adopt=may_adopt)
        await apply_crds(context, chart)
        rendered = await _refuse_conflicts(context, chart, may_adopt=may_adopt)
        await helm.deploy(
            chart,
            context.values,
            labels=labels,
            wait=spec.wait,
            timeout=spec.timeout_seconds,
            rollback_on_failure=spec.rollback_on_failure,
            writing=writing_of(release),
            take_ownership=may_adopt,
            is_repeat=latest is not None and labels.items() <= latest.labels.items(),
            before_rollback=look_at_pods,
            rendered=rendered,
        )
    except HelmError as error:
        verb = "upgrade" if is_installed(latest) else "install"
        raise await helm_failure(context, verb, error, *findings) from None
    return await _result(context)


def record_deployed(context: ReleaseContext, latest: ReleaseState) -> None:
    status = context.release.status
    status.ledger.revision, status.ledger.deployed_at = latest.revision, latest.updated
    status.ledger.digest = latest.digest
    status.drifted, status.drifted_resources = False, []
    context.steps.report(Step.DEPLOY, passed(f"Revision {latest.revision} is deployed."))


async def helm_failure(
    context: ReleaseContext, verb: str, error: HelmError, findings: str | None = None
) -> Exception:
    """What to raise for `error`, once the status shows what Helm left behind."""
    if error.failure or isinstance(error, Untrusted):
        return error
    if findings is None:
        findings = await diagnose(context.kube, error.resources)
    with suppress(HelmError):
        await context.observe()
    if context.helm.rights.denial_in(error):
        return error
    undone = ", and the attempt was undone" if error.rolled_back else ""
    message, reason = f"Helm could not {verb} the release{undone}.", "HELM"
    if error.is_conflict:
        message, reason = f"{message} Others have set some of its fields. {REMEDY}", CONFLICT
    reason = "ROLLED_BACK" if error.rolled_back else reason
    return StopStep(failed(message, reason, f"{error}\n{findings}", permanent=error.permanent))


async def _roll_back(context: ReleaseContext, target: int) -> ReleaseState:
    spec, status = context.release.spec, context.release.status
    status.resolved_version, status.chart_digest = spec.chart_version, None
    status.ledger.resolved_for = spec.chart
    if status.ledger.crds:
        status.ledger.crds = None
    context.steps.report(Step.CHART, passed(f"Helm keeps the chart of revision {target}."))
    await context.steps.begin(Step.DEPLOY, f"Rolling back to revision {target}.")
    await context.helm.recover()
    wait = spec.wait or spec.rollback_on_failure
    helm, writing = context.helm, writing_of(context.release)
    try:
        await refuse_conflicts(context, partial(helm.forecast_rollback, target, writing))
        # The new revision gets the labels of its target, which may be from before an adoption.
        await helm.label({OWNER_LABEL: context.release.id}, target)
        await helm.rollback(target, wait=wait, timeout=spec.timeout_seconds, writing=writing)
    except HelmError as error:
        raise await helm_failure(context, "roll back", error) from None
    except StopStep:
        # A conflict need not block a rollback to the revision that is still deployed.
        latest = await _result(context)
        if (latest.revision, latest.status) != (target, "deployed"):
            raise
    return await _result(context)


async def _result(context: ReleaseContext) -> ReleaseState:
    latest = await context.observe()
    if latest is None:
        raise StopStep(failed("The release was uninstalled meanwhile.", "MISSING"))
    return latest


def _is_result(release: HelmRelease, latest: ReleaseState) -> bool:
    """Whether Helm has done its part of this rollout already."""
    rollout = release.rollout
    if latest.status != "deployed" or not is_ours(release, latest):
        return False
    if rollout.rollback_to is None:
        return latest.labels.get(ROLLOUT_LABEL) == rollout.label
    # A rollback brings the labels of its target.
    is_new = latest.revision > rollout.rollback_from
    return is_new and latest.description == f"Rollback to {rollout.rollback_to}"


def _require_ownership(
    release: HelmRelease, latest: ReleaseState | None, *, may_adopt: bool
) -> None:
    if is_foreign(release, latest) and not may_adopt:
        raise StopStep(failed(not_ours(release), "NOT_OWNED", permanent=True))


async def _can_run_pods(kube: KubeClient) -> bool:
    """Credentials that may not list nodes are for a cluster that somebody runs workloads in."""
    with tolerating(Failure.PERMISSION):
        async for page in kube.list_pages("/api/v1/nodes"):
            if any(map(_takes_pods, page.items)):
                return True
        return False
    return True


def _takes_pods(node: Document) -> bool:
    return all(
        taint.get("effect") == "PreferNoSchedule" or taint.get("key") in _STARTUP_TAINTS
        for taint in value_at(node, "spec.taints") or ()
    )
