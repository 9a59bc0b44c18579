"""Installing, upgrading and rolling back, with the hooks around that."""

from contextlib import suppress

from adapters.helm import HelmError, ReleaseState
from entities.chart import Chart
from entities.chart_change import repository_of
from entities.helm_values import values_file
from entities.release import OWNER_LABEL, ROLLOUT_LABEL, HelmRelease
from entities.release_spec import Hook
from entities.release_status import Step
from services.reconcilers.pod_diagnosis import diagnose
from services.reconcilers.release.checks import StepFailed
from services.reconcilers.release.hooks import run_hook
from services.reconcilers.release.session import Session
from services.release_helm import chart_of, is_foreign, is_installed, is_ours, not_ours

NO_DRIFT = "The cluster matches the release."


async def roll_out(session: Session, latest: ReleaseState | None) -> None:
    release, checks = session.release, session.checks
    checks.current = Step.DEPLOY
    if latest is None or not _is_result(release, latest):
        _require_ownership(release, latest, may_adopt=release.spec.adopt)
        if target := release.rollout.rollback_to:
            latest = await _roll_back(session, target)
        else:
            chart = await fetch(session)
            await run_hook(session, Hook.PRE_INSTALL)
            latest = await deploy(session, chart, may_adopt=release.spec.adopt)
    for step in checks.steps[: checks.steps.index(Step.DEPLOY)]:
        checks.still_passed(step)
    record_deployed(session, latest)
    await run_hook(session, Hook.POST_INSTALL)
    checks.passed(Step.DRIFT, NO_DRIFT)
    release.status.ledger.finished = release.rollout.number


async def fetch(session: Session) -> Chart:
    release, spec, status = session.release, session.release.spec, session.release.status
    await session.checks.running(Step.CHART)
    chart = await chart_of(session.backend, release, session.secrets)
    status.resolved_version, status.chart_digest = chart.version, chart.digest
    status.ledger.resolved_for = spec.chart
    repository = repository_of(spec, chart.digest)
    status.ledger.repositories[str(release.rollout.number)] = repository
    session.checks.passed(Step.CHART, chart.summary)
    return chart


async def deploy(session: Session, chart: Chart, *, may_adopt: bool) -> ReleaseState:
    release, spec, helm = session.release, session.release.spec, session.helm
    await session.checks.running(Step.DEPLOY, f"Deploying {chart.name} {chart.version}.")
    # A download and a hook lie between this and the first look.
    latest = await helm.state()
    _require_ownership(release, latest, may_adopt=may_adopt)
    await helm.recover()
    labels = {OWNER_LABEL: release.id, ROLLOUT_LABEL: str(release.rollout.number)}
    findings: list[str] = []

    async def look_at_pods(error: HelmError) -> None:
        findings.append(await diagnose(session.kube, error.resources))

    try:
        await helm.deploy(
            chart,
            values_file(session.secrets.values, session.secrets.values_yaml),
            labels=labels,
            wait=spec.wait,
            timeout=spec.timeout_seconds,
            rollback_on_failure=spec.rollback_on_failure,
            take_ownership=may_adopt,
            is_repeat=latest is not None and labels.items() <= latest.labels.items(),
            before_rollback=look_at_pods,
        )
    except HelmError as error:
        verb = "upgrade" if is_installed(latest) else "install"
        raise await helm_failure(session, verb, error, *findings) from None
    return await _result(session)


def record_deployed(session: Session, latest: ReleaseState) -> None:
    status = session.release.status
    status.ledger.revision = latest.revision
    status.drifted, status.drifted_resources = False, []
    session.checks.passed(Step.DEPLOY, f"Revision {latest.revision} is deployed.")


async def helm_failure(
    session: Session, verb: str, error: HelmError, findings: str | None = None
) -> Exception:
    """What to raise for `error`, once the status shows what Helm left behind."""
    if error.failure:
        return error
    if findings is None:
        findings = await diagnose(session.kube, error.resources)
    with suppress(HelmError):
        await session.observe()
    undone = ", and the attempt was undone" if error.rolled_back else ""
    return StepFailed(
        f"Helm could not {verb} the release{undone}.",
        "ROLLED_BACK" if error.rolled_back else "HELM",
        f"{error}\n{findings}",
        permanent=error.permanent,
    )


async def _roll_back(session: Session, target: int) -> ReleaseState:
    spec, status = session.release.spec, session.release.status
    status.resolved_version, status.chart_digest = spec.chart_version, None
    status.ledger.resolved_for = spec.chart
    session.checks.passed(Step.CHART, f"Helm keeps the chart of revision {target}.")
    await session.checks.running(Step.DEPLOY, f"Rolling back to revision {target}.")
    await session.helm.recover()
    wait = spec.wait or spec.rollback_on_failure
    try:
        await session.helm.rollback(target, wait=wait, timeout=spec.timeout_seconds)
    except HelmError as error:
        raise await helm_failure(session, "roll back", error) from None
    return await _result(session)


async def _result(session: Session) -> ReleaseState:
    latest = await session.observe()
    if latest is None:
        raise StepFailed("The release was uninstalled meanwhile.", "MISSING", permanent=False)
    return latest


def _is_result(release: HelmRelease, latest: ReleaseState) -> bool:
    """Whether Helm has done its part of this rollout already."""
    rollout = release.rollout
    if latest.status != "deployed" or not is_ours(release, latest):
        return False
    if rollout.rollback_to is None:
        return latest.labels.get(ROLLOUT_LABEL) == str(rollout.number)
    # A rollback brings the labels of its target.
    is_new = latest.revision > rollout.rollback_from
    return is_new and latest.description == f"Rollback to {rollout.rollback_to}"


def _require_ownership(
    release: HelmRelease, latest: ReleaseState | None, *, may_adopt: bool
) -> None:
    if is_foreign(release, latest) and not may_adopt:
        raise StepFailed(not_ours(release), "NOT_OWNED")
