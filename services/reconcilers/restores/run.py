"""Runs a restore's steps in order, each from the present state, until it is done or refused."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from entities.base import now
from entities.built_clusters.cluster import (
    MANAGED_CLUSTERS,
    BuiltCluster,
    ClusterPhase,
    Culprit,
)
from entities.errors import ApiError, OutsideError
from entities.events.entries import entry_about
from entities.events.event import AUDIT, AuditAction
from entities.records.record import SYSTEM
from entities.records.status import CheckMeta, CheckState
from entities.restores.restore import NOT_BROUGHT_BACK, ClusterRestore, ClusterRestoreState
from entities.restores.spec import put_back
from entities.timing import TIMING
from services.clusters.credentials import ClusterConnector
from services.reconcilers.built_clusters.phase import PAUSED
from services.reconcilers.mirror.findings import MIRROR_STEPS
from services.reconcilers.restores.plane import Plane, Step
from services.reconcilers.restores.undo_backup import UndoBackup
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import (
    Outcome,
    Steps,
    StopStep,
    failed,
    passed,
    running,
    waiting,
)

_VERIFY = CheckMeta(name="restoreVerify", title="Verify the backup")
_BACK_UP = CheckMeta(name="restoreBackUp", title="Back up what is there")


class Restoring:
    def __init__(
        self,
        connector: ClusterConnector,
        job: Job[Any],
        restore: ClusterRestore,
        plane: Plane,
        verify: Callable[[], Awaitable[Outcome]],
    ) -> None:
        self._job, self._restore = job, restore
        self._cluster: BuiltCluster = job.record
        self._before = [
            Step(_VERIFY, verify),
            Step(_BACK_UP, UndoBackup(connector, job, restore, plane).step),
            *plane.checks(),
        ]
        self._after = plane.steps()
        own = [each.meta for each in (*self._before, *self._after)]
        # The mirror's checks wait until the restore is over, so the cluster is not ready before.
        self.steps = Steps(job.record, (*own, *MIRROR_STEPS))
        for each in own:
            is_done = each.name in restore.completed
            self.steps.report(
                each.name, passed(restore.completed[each.name]) if is_done else waiting()
            )

    async def prepare(self) -> None:
        """Ends once nothing stands in the way, or the restore has been refused."""
        while outcome := await self._pass(self._before):
            if outcome.has_failed and not self._restore.has_begun:
                message = f"The restore was refused, and nothing was changed. {outcome.message}"
                await self._end(ClusterRestoreState.REFUSED, message)
                return
            await self._rest(outcome)

    async def replace_control_plane(self) -> None:
        cluster, restore = self._cluster, self._restore
        # The next mirror lists everything, and compares it with what is stored.
        await self._job.background.stop()
        for each in MIRROR_STEPS:
            self.steps.report(each.name, waiting("The cluster is being restored."))
        restore.has_begun = True
        cluster.founded_at = cluster.upgrade = cluster.kubernetes_version = None
        cluster.upgrade_paused = False
        put_back(cluster, restore)
        cluster.status.enter(ClusterPhase.PROVISIONING, restore.message)
        await self._job.publish()
        while outcome := await self._pass(self._after):
            await self._rest(outcome)
        cluster.founded_at = now()
        cluster.status.enter(ClusterPhase.PROVISIONING, "The backup is restored.")
        await self._end(ClusterRestoreState.DONE, " ".join([NOT_BROUGHT_BACK, *restore.left_out]))

    async def _pass(self, steps: Sequence[Step]) -> Outcome | None:
        """The outcome of the first step that does not pass."""
        restore = self._restore
        for step in (each for each in steps if each.meta.name not in restore.completed):
            name = step.meta.name
            outcome = PAUSED if self._cluster.paused else await self._attempt(step)
            self.steps.report(name, outcome)
            if not outcome.has_passed:
                self._describe(step.meta, outcome)
                return outcome
            if step.is_once:
                restore.completed[name] = outcome.message
            await self._job.publish()
        return None

    async def _attempt(self, step: Step) -> Outcome:
        if self._cluster.status.checks[step.meta.name].state is CheckState.WAITING:
            self.steps.report(step.meta.name, running())
            await self._job.publish()
        try:
            return await step.run()
        except StopStep as stop:
            return stop.outcome
        except OutsideError as error:
            return failed(str(error), error.failure, permanent=error.is_permanent)
        except ApiError as error:
            return failed(str(error), error.code)
        except TimeoutError:
            return failed("The cluster did not answer in time.", "TIMEOUT")

    def _describe(self, step: CheckMeta, outcome: Outcome) -> None:
        restore, status = self._restore, self._cluster.status
        restore.message = outcome.message or step.title
        if not restore.has_begun:
            return
        has_failed = outcome.is_permanent
        restore.state = ClusterRestoreState.FAILED if has_failed else ClusterRestoreState.RUNNING
        status.enter(
            ClusterPhase.FAILED if has_failed else ClusterPhase.PROVISIONING, restore.message
        )
        if has_failed and outcome.culprit:
            status.culprit = Culprit(check=step.name, machine=outcome.culprit)

    async def _rest(self, outcome: Outcome) -> None:
        """Whatever ends a pause or a permanent failure changes the record, and so ends this run."""
        await self._job.publish()
        if outcome.is_permanent or outcome is PAUSED:
            await asyncio.Event().wait()
        retry = TIMING.restore_retry if outcome.has_failed else outcome.pause
        await asyncio.sleep(retry or TIMING.busy_poll)

    async def _end(self, state: ClusterRestoreState, message: str) -> None:
        restore, job = self._restore, self._job
        restore.state, restore.message, restore.finished_at = state, message, now()
        is_done = state is ClusterRestoreState.DONE
        action = AuditAction.RESTORED if is_done else AuditAction.RESTORE_REFUSED
        subject = self._cluster.document()
        entry = entry_about(MANAGED_CLUSTERS, subject, SYSTEM, action, message=message)
        await job.publish()
        await job.write(lambda tx: tx.records(AUDIT, entry.account_name).insert(entry))
