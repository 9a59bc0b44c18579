"""A release's checks, each with a plain message for all and a fuller one for members."""

from dataclasses import replace

from adapters.helm import ReleaseState, Revision
from adapters.keys.ring import KeyRing
from entities.records.status import CheckMeta, CheckState
from entities.releases.hidden_credentials import SourcedTexts
from entities.releases.release import ROLLOUT_LABEL, HelmRelease
from entities.releases.spec import Hook, ReleaseSecrets
from entities.releases.status import HelmRevision, SourcesRead, Step
from entities.releases.value_sources import is_sourced
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, Steps, passed, running, waiting
from services.releases.secrets import report_of, seal_report

_TITLES: dict[str, str] = {
    Step.DEPENDENCIES: "Wait for other releases",
    Step.CONNECTION: "Reach the cluster",
    Step.VALUES: "Read the values in the cluster",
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


class ReleaseSteps(Steps):
    """Also seals each outcome's `detail` into the release, for members to read."""

    def __init__(self, keys: KeyRing, job: Job[HelmRelease], secrets: ReleaseSecrets) -> None:
        self._keys, self._job, self._release = keys, job, job.record
        self.names = _steps(job.record, secrets)
        self.current: str = Step.CONNECTION
        """The step that an error belongs to."""
        super().__init__(
            job.record, [CheckMeta(name=step, title=_TITLES[step]) for step in self.names]
        )
        self._sealed_report = report_of(keys, job.record)
        self._report = self._sealed_report.model_copy(deep=True)
        self.hidden = SourcedTexts()
        """Is taken out of whatever Helm, a script or the cluster says."""

    @property
    def sources_read(self) -> SourcesRead | None:
        return self._report.sources_read

    @sources_read.setter
    def sources_read(self, read: SourcesRead | None) -> None:
        self._report.sources_read = read

    @property
    def turn(self) -> str:
        """The step that shows a wait for other releases."""
        return (Step.UNINSTALL if self._release.marked_for_deletion else Step.DEPENDENCIES).value

    def is_done(self, step: str) -> bool:
        """In this rollout, which can span several versions of the record."""
        return self._release.status.checks[step].state is CheckState.PASSED

    def reset(self) -> None:
        self._report.details = {}
        for step in self.names:
            if step not in (Step.CONNECTION, self.turn):
                self.report(step, waiting())

    def report(self, name: str, outcome: Outcome) -> None:
        if outcome.detail:
            detail = self.hidden.hidden_in(outcome.detail)
            self._report.details[name] = f"{outcome.message}\n{detail}".strip()
        elif outcome.state is not CheckState.WAITING:
            self._report.details.pop(name, None)
        if outcome.has_failed and outcome.detail:
            pointer = "Members can read more in the release's checks."
            outcome = replace(outcome, message=f"{outcome.message} {pointer}")
        super().report(name, outcome)

    async def begin(self, step: str, message: str = "", detail: str = "") -> None:
        self.current = step
        self.report(step, running(message, detail))
        await self.publish()

    def carry_over(self, step: str) -> None:
        """Pass a step that needs no work for the record's present version."""
        if self.is_done(step):
            super().report(step, passed(self._release.status.checks[step].message))
        else:
            self.report(step, passed())

    def observed(self, latest: ReleaseState | None, history: list[Revision]) -> None:
        release, status = self._release, self._release.status
        status.release_status = latest.status if latest else ""
        status.revision = latest.revision if latest else None
        status.resources = latest.resources if latest else []
        self._report.notes = self.hidden.hidden_in(latest.notes) if latest else ""
        self._report.descriptions = {each.revision: _description(each) for each in history}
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
            self._release.status.report = seal_report(self._keys, self._release, self._report)
            self._sealed_report = self._report.model_copy(deep=True)
        await self._job.publish()


def _description(revision: Revision) -> str:
    """After a colon comes Helm's error, which can quote what a source held at the time."""
    text = revision.description
    return text.partition(":")[0] if is_sourced(revision.labels) else text


def _steps(release: HelmRelease, secrets: ReleaseSecrets) -> list[str]:
    hooks = () if release.rollout.skip_hooks else secrets.scripts
    planned = _UNINSTALLING if release.marked_for_deletion else _INSTALLING
    steps = [each for each in planned if isinstance(each, Step) or each in hooks]
    is_kept = not release.marked_for_deletion
    first = [Step.DEPENDENCIES] if is_kept and release.spec.depends_on else []
    then = [Step.VALUES] if is_kept and release.spec.values_from else []
    return [each.value for each in (*first, Step.CONNECTION, *then, *steps)]
