"""A release's checks, each with a plain message for all and a fuller one for members."""

from adapters.helm import ReleaseState, Revision
from entities.records.status import CheckMeta, CheckState, Progress
from entities.releases.release import ROLLOUT_LABEL, HelmRelease
from entities.releases.spec import Hook, ReleaseSecrets
from entities.releases.status import HelmRevision, Step
from services.backend import Backend
from services.reconcilers.runtime.job import Job
from services.releases.secrets import report_of, seal_report

_TITLES: dict[str, str] = {
    Step.CONNECTION: "Reach the cluster",
    Step.CHART: "Fetch the chart",
    Hook.PRE_INSTALL: "Run the pre-install hook",
    Step.DEPLOY: "Deploy with Helm",
    Hook.POST_INSTALL: "Run the post-install hook",
    Step.DRIFT: "Check for drift",
    Hook.PRE_UNINSTALL: "Run the pre-uninstall hook",
    Step.UNINSTALL: "Uninstall with Helm",
    Hook.POST_UNINSTALL: "Run the post-uninstall hook",
}
_INSTALLING = (Step.CHART, Hook.PRE_INSTALL, Step.DEPLOY, Hook.POST_INSTALL, Step.DRIFT)
_UNINSTALLING = (Hook.PRE_UNINSTALL, Step.UNINSTALL, Hook.POST_UNINSTALL)


class StepFailed(Exception):
    """Viewers see the message, so whatever can quote a value or a log goes into `detail`."""

    def __init__(
        self, message: str, reason: str, detail: str = "", *, permanent: bool = True
    ) -> None:
        super().__init__(message)
        self.reason, self.detail, self.permanent = reason, detail, permanent


class Checks:
    def __init__(self, backend: Backend, job: Job[HelmRelease], secrets: ReleaseSecrets) -> None:
        self._backend, self._job, self._release = backend, job, job.record
        self.steps = _steps(job.record, secrets)
        self.current: str = Step.CONNECTION
        """The step that an error belongs to."""
        self._progress = Progress(
            job.record, [CheckMeta(name=step, title=_TITLES[step]) for step in self.steps]
        )
        self._sealed_report = report_of(backend, job.record)
        self._report = self._sealed_report.model_copy(deep=True)

    def has_passed(self, step: str) -> bool:
        return self._release.status.checks[step].state is CheckState.PASSED

    def reset(self) -> None:
        self._report.details = {}
        for step in self.steps[1:]:
            self._progress.waiting(step)

    def waiting(self, step: str, message: str) -> None:
        self._progress.waiting(step, message)

    async def running(self, step: str, message: str = "", detail: str = "") -> None:
        self.current = step
        self._progress.running(step, message)
        self._explain(step, message, detail)
        await self.publish()

    def passed(self, step: str, message: str = "", detail: str = "") -> None:
        self._progress.passed(step, message)
        self._explain(step, message, detail)

    def still_passed(self, step: str) -> None:
        """Carry a step that needs no work over to the record's present version."""
        if self.has_passed(step):
            self._progress.passed(step, self._release.status.checks[step].message)
        else:
            self.passed(step)

    def failed(self, step: str, failure: StepFailed) -> None:
        message = str(failure)
        pointer = " Members can read more in the release's checks." if failure.detail else ""
        self._progress.failed(step, message + pointer, failure.reason)
        self._explain(step, message, failure.detail)

    def observed(self, latest: ReleaseState | None, history: list[Revision]) -> None:
        release, status = self._release, self._release.status
        status.release_status = latest.status if latest else ""
        status.revision = latest.revision if latest else None
        status.resources = latest.resources if latest else []
        self._report.notes = latest.notes if latest else ""
        self._report.descriptions = {each.revision: each.description for each in history}
        release.history = [
            HelmRevision(**vars(each) | {"description": "", "has_worked": each.has_worked})
            for each in history
        ]
        deployed = [each.chart_version for each in history if each.status == "deployed"]
        status.deployed_version = deployed[-1] if deployed else None
        in_use = {release.rollout.label, *(r.labels.get(ROLLOUT_LABEL) for r in history)}
        known = status.ledger.repositories
        status.ledger.repositories = {key: known[key] for key in known if key in in_use}

    async def publish(self) -> None:
        if self._report != self._sealed_report:
            self._release.status.report = seal_report(self._backend, self._release, self._report)
            self._sealed_report = self._report.model_copy(deep=True)
        await self._job.publish()

    def _explain(self, step: str, message: str, detail: str) -> None:
        if detail:
            self._report.details[step] = f"{message}\n{detail}".strip()
        else:
            self._report.details.pop(step, None)


def _steps(release: HelmRelease, secrets: ReleaseSecrets) -> list[str]:
    hooks = () if release.rollout.skip_hooks else secrets.scripts
    planned = _UNINSTALLING if release.marked_for_deletion else _INSTALLING
    steps = [each for each in planned if isinstance(each, Step) or each in hooks]
    return [each.value for each in (Step.CONNECTION, *steps)]
