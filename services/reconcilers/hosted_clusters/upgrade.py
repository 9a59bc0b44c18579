"""Moves a hosted control plane to a new version, one step at a time.

A step's turn is stored before the runner acts on it, so a crash only repeats a pass. The next turn
comes after a pass in which everything that has moved was ready.
"""

from collections.abc import Mapping

from adapters.mongo.store import Store
from entities.base import now, value_at
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.upgrade import ClusterUpgrade, ClusterUpgradeState
from entities.cluster_backups.backup import BackupReason
from entities.hosted_clusters.cluster import PKI_CHECK, WORKERS_CHECK, Component, HostedCluster
from entities.hosted_clusters.upgrading import upgrade_steps
from entities.names import some_of
from entities.records.kind import NAME
from entities.records.status import CheckMeta, CheckState
from entities.versions.skew import kubelet_of
from entities.versions.version import parsed
from services.reconcilers.built_clusters.backups import proven_backup
from services.reconcilers.built_clusters.phase import PAUSED
from services.reconcilers.hosted_clusters.runner import Runner
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, passed, running, waiting
from services.versions.nodes import mirrored_nodes

_BACKUP = CheckMeta(name="upgradeBackup", title="Take a backup and prove it")
_PROGRAMS = CheckMeta(name="upgradePrograms", title="Install the new programs")
_MOVES = {
    Component.ETCD: CheckMeta(name="upgradeEtcd", title="Upgrade etcd"),
    Component.API_SERVER: CheckMeta(name="upgradeApiServer", title="Upgrade the API server"),
    Component.CONTROLLER_MANAGER: CheckMeta(
        name="upgradeControllerManager", title="Upgrade the controller manager"
    ),
    Component.SCHEDULER: CheckMeta(name="upgradeScheduler", title="Upgrade the scheduler"),
    WORKERS_CHECK: CheckMeta(name="upgradeAddons", title="Upgrade kube-proxy and CoreDNS"),
}
_HELD = waiting("The upgrade is paused. Call infra_resumeClusterUpgrade to go on.")
_NEEDS_A_PERSON = ("POD_STUCK", "POD_REFUSED", "CRASHED", "UNHEALTHY")
_MAX_NAMED = 10


class HostedUpgrade:
    def __init__(self, store: Store, job: Job[HostedCluster], runner: Runner) -> None:
        self._store, self._job, self._cluster, self._runner = store, job, job.record, runner
        self._order = upgrade_steps(job.record.spec)
        self._prepared: dict[str, Outcome] = {}

    @property
    def checks(self) -> list[CheckMeta]:
        if self._cluster.open_upgrade is None:
            return []
        first = [_BACKUP, _PROGRAMS] if self._cluster.runs_as_processes else [_BACKUP]
        return [*first, *(_MOVES[step] for step in self._order)]

    async def advance(self, seen: Mapping[str, Outcome]) -> dict[str, Outcome]:
        """`seen` are the outcomes of the pass that has just ended. Returns those of `checks`."""
        if (upgrade := self._cluster.open_upgrade) is None:
            return {}
        outcomes = dict.fromkeys((each.name for each in self.checks), waiting())
        moved = [step for step in self._order if step not in upgrade.outgoing]
        # Only the latest to move may still be on its way.
        outcomes |= {_MOVES[step].name: passed() for step in moved}
        hold = PAUSED if self._cluster.paused else _HELD if self._cluster.upgrade_paused else None
        if upgrade.state is ClusterUpgradeState.PAUSED and not (hold or upgrade.has_moved):
            # It may have stood still for long.
            upgrade.backup_after = now()
        unready = self._unready(seen, moved)
        if await self._prepare(upgrade, outcomes, hold):
            following = next((step for step in self._order if step in upgrade.outgoing), None)
            if unready or self._cluster.paused:
                # While the cluster is paused, its pods are ready without having been changed.
                latest = moved[-1] if moved else self._order[0]
                outcomes[_MOVES[latest].name] = unready or PAUSED
            elif following:
                outcomes[_MOVES[following].name] = hold or self._move(upgrade, following)
        await self._conclude(upgrade, outcomes, is_held=hold is not None)
        return outcomes

    def _unready(self, seen: Mapping[str, Outcome], moved: list[str]) -> Outcome | None:
        for step in (PKI_CHECK, Component.ETCD, Component.API_SERVER, *moved):
            if not seen[step].has_passed:
                outcome = seen[step]
                return outcome if outcome.has_failed else running(outcome.message)
        return None

    async def _prepare(
        self, upgrade: ClusterUpgrade, outcomes: dict[str, Outcome], hold: Outcome | None
    ) -> bool:
        """Whether the steps before the first move have passed."""
        for name in (each.name for each in self.checks if each in (_BACKUP, _PROGRAMS)):
            if name not in self._prepared and upgrade.has_moved:
                stored = self._cluster.status.checks[name]
                self._prepared[name] = passed(stored.message if stored.status else "")
            outcome = self._prepared.get(name) or hold or await self._preparation(name, upgrade)
            outcomes[name] = outcome
            if not outcome.has_passed:
                return False
            self._prepared[name] = outcome
        return True

    async def _preparation(self, name: str, upgrade: ClusterUpgrade) -> Outcome:
        if name == _PROGRAMS.name:
            # A download holds up the pass, so its check is published first.
            is_announced = self._cluster.status.checks[name].state is not CheckState.WAITING
            return await self._runner.fetch() if is_announced else running(f"{_PROGRAMS.title}.")
        key = upgrade.backup_after.isoformat()
        return await proven_backup(self._store, self._job, BackupReason.UPGRADE, key)

    def _move(self, upgrade: ClusterUpgrade, step: str) -> Outcome:
        upgrade.has_moved = True
        if step == Component.ETCD and upgrade.etcd_first:
            upgrade.outgoing[step].image, upgrade.etcd_first = upgrade.etcd_first, None
            return running(f"Moving to {upgrade.outgoing[step].image} first, as etcd requires.")
        del upgrade.outgoing[step]
        return running(f"{_MOVES[step].title}.")

    async def _conclude(
        self, upgrade: ClusterUpgrade, outcomes: dict[str, Outcome], *, is_held: bool
    ) -> None:
        if (open_step := next((it for it in outcomes.values() if not it.has_passed), None)) is None:
            upgrade.message = await self._last_words(upgrade)
            upgrade.state, upgrade.finished_at = ClusterUpgradeState.DONE, now()
            return
        upgrade.message = open_step.message
        if is_held:
            upgrade.state = ClusterUpgradeState.PAUSED
        elif open_step.is_permanent or open_step.reason in _NEEDS_A_PERSON:
            upgrade.state = ClusterUpgradeState.FAILED
        else:
            upgrade.state = ClusterUpgradeState.RUNNING

    async def _last_words(self, upgrade: ClusterUpgrade) -> str:
        done, goal = f"The control plane runs {upgrade.to_version}.", parsed(upgrade.to_version)
        behind = [
            value_at(node, NAME)
            for node in await mirrored_nodes(self._store, self._cluster)
            if (version := kubelet_of(node)) and version < goal
        ]
        if not behind:
            return done
        is_k3s = self._cluster.spec.distribution is Distribution.K3S
        reset = "k3s-agent-uninstall.sh" if is_k3s else "kubeadm reset"
        return (
            f"{done} Its workers are your own machines, and these are older: "
            f"{some_of(behind, _MAX_NAMED)}. For each, run `fleetgraph drain`, delete its Node, "
            f"run `{reset}` on it, and join it with a new join command."
        )
