"""The steps of an upgrade. Each is derived from the machines that exist, so any can be repeated."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from adapters.bootstrap.kubeadm_upgrade import update_addons
from entities.base import now, text_at
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.upgrade import (
    CONTROL_PLANE_STEP,
    JOIN_FAILED,
    ClusterUpgrade,
    ClusterUpgradeState,
)
from entities.cluster_backups.backup import BackupReason
from entities.cluster_backups.schedule import why_off
from entities.errors import ApiError
from entities.machines.local_volumes import LOCAL_VOLUMES
from entities.machines.machine import Machine, Members
from entities.machines.outdated import (
    ReplacementReason,
    control_plane_versions,
    outdated_control_plane,
    outdated_workers,
    version_of,
)
from entities.names import some_of
from entities.node_pools.pool import NODE_POOLS, REPLACEMENT_CHECK, NodePool
from entities.records.status import CheckMeta, CheckState
from entities.timing import TIMING
from entities.versions.table import VersionTable
from entities.versions.version import parsed
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import control_plane_of, machines_of
from services.machines.nodes import NODES_PATH
from services.managed_clusters.upgrades import configure_kubeadm
from services.reconcilers.built_clusters.backups import proven_backup
from services.reconcilers.managed_clusters.replacing import PAUSED, Replacing, due_machines
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import (
    Outcome,
    Steps,
    failed,
    passed,
    pending,
    running,
    waiting,
)

_BACKUP = CheckMeta(name="upgradeBackup", title="Take a proven backup")
_SETTINGS = CheckMeta(name="upgradeSettings", title="Update kubeadm's settings")
_CONTROL_PLANE = CheckMeta(name=CONTROL_PLANE_STEP, title="Replace the control plane's machines")
_ADDONS = CheckMeta(name="upgradeAddons", title="Update kube-proxy, CoreDNS and the add-ons")
_POOLS = CheckMeta(name="upgradePools", title="Replace the pools' machines")
_DOWNGRADE = "DOWNGRADE"
_NEEDS_A_PERSON = (JOIN_FAILED, LOCAL_VOLUMES, _DOWNGRADE)
_MAX_NAMED = 10
_Step = Callable[[], Awaitable[Outcome]]


def upgrade_steps(cluster: Cluster) -> tuple[CheckMeta, ...]:
    if cluster.open_upgrade is None:
        return ()
    if cluster.spec.distribution is Distribution.K3S:
        # k3s brings its own settings and add-ons up to date.
        return _BACKUP, _CONTROL_PLANE, _POOLS
    return _BACKUP, _SETTINGS, _CONTROL_PLANE, _ADDONS, _POOLS


class Renewal:
    """Begins an upgrade to the same version when the control plane's certificates are due.

    Without backups it begins none, and the machines renew in place, which changes no etcd member.
    """

    def __init__(self, connector: ClusterConnector, cluster: Cluster) -> None:
        self._connector, self._cluster, self._not_before = connector, cluster, 0.0

    async def begin_if_due(self, machines: Sequence[Machine]) -> bool:
        cluster, members = self._cluster, Members(machines)
        is_busy = cluster.open_upgrade and not cluster.open_upgrade.has_control_plane
        if (
            is_busy
            or cluster.paused
            or cluster.upgrade_paused
            or why_off(cluster)
            or time.monotonic() < self._not_before
        ):
            return False
        outdated = outdated_control_plane(cluster, members.running, now())
        aged = [it.machine for it in outdated if ReplacementReason.CERTIFICATES in it.reasons]
        # Machines of another version were adopted, and their version is for a person to set.
        if not aged or control_plane_versions(cluster, machines) != [cluster.spec.version]:
            return False
        self._not_before = time.monotonic() + TIMING.renewal_review
        try:
            due, _ = await due_machines(self._connector, cluster, Members(aged))
        except ApiError:
            return False
        if due:
            earlier = cluster.open_upgrade.from_version if cluster.open_upgrade else None
            version = cluster.spec.version
            cluster.upgrade = ClusterUpgrade(from_version=earlier or version, to_version=version)
        return bool(due)


class Upgrading:
    def __init__(
        self,
        connector: ClusterConnector,
        versions: VersionTable,
        job: Job[Cluster],
        steps: Steps,
        upgrade: ClusterUpgrade,
    ) -> None:
        self._connector, self._store, self._versions = connector, connector.store, versions
        self._job, self._cluster, self._steps, self._upgrade = job, job.record, steps, upgrade
        self.replacing = Replacing(connector, job, upgrade)

    async def step(self, control_plane: Outcome) -> None:
        """Runs the first step that has not passed, and stores the state that follows from it."""
        cluster, upgrade = self._cluster, self._upgrade
        steps: dict[str, _Step] = {
            _BACKUP.name: self._back_up,
            _SETTINGS.name: self._configure,
            _CONTROL_PLANE.name: partial(self._replace, control_plane),
            _ADDONS.name: self._addons,
            _POOLS.name: self._pools,
        }
        if cluster.paused:
            upgrade.state, upgrade.message = ClusterUpgradeState.PAUSED, "The cluster is paused."
            return None
        names = [each.name for each in upgrade_steps(cluster)]
        for index, name in enumerate(names):
            upgrade.has_control_plane |= name == _POOLS.name
            # The control plane is looked at again until the add-ons are done too.
            rest = 0 if name == _CONTROL_PLANE.name else math.inf
            if not await self._steps.run(
                name, partial(_reporting, steps[name]), inputs=upgrade.backup_after, rest=rest
            ):
                for later in names[index + 1 :]:
                    self._steps.report(later, waiting())
                return self._stop_at(name)
        upgrade.state, upgrade.finished_at = ClusterUpgradeState.DONE, now()
        upgrade.message = cluster.status.checks[_POOLS.name].message
        return None

    def _stop_at(self, name: str) -> None:
        check, upgrade = self._cluster.status.checks[name], self._upgrade
        upgrade.message = check.message
        if check.error and check.reason in _NEEDS_A_PERSON:
            upgrade.state = ClusterUpgradeState.FAILED
        elif self._cluster.upgrade_paused and check.state is CheckState.WAITING:
            upgrade.state = ClusterUpgradeState.PAUSED
        else:
            upgrade.state = ClusterUpgradeState.RUNNING

    async def _back_up(self) -> Outcome:
        cluster, upgrade = self._cluster, self._upgrade
        machines = await control_plane_of(self._store, cluster)
        if parsed(newest := control_plane_versions(cluster, machines)[-1]) > parsed(
            upgrade.to_version
        ):
            advice = f"Kubernetes cannot be downgraded, so set spec.version to {newest}."
            return failed(f"The control plane already runs {newest}. {advice}", _DOWNGRADE)
        if upgrade.is_backed_up:
            check = cluster.status.checks[_BACKUP.name]
            return passed(check.message if check.status else "")
        if cluster.upgrade_paused:
            return PAUSED
        if cluster.founded_at is None:
            return waiting("Waiting for the cluster to come up.")
        running_now = Members(machines).running
        is_whole = len(running_now) == cluster.spec.availability_mode.machines
        if is_whole and not outdated_control_plane(cluster, running_now, now()):
            outcome = passed("The control plane does not change, so none is needed.")
        else:
            key = upgrade.backup_after.isoformat()
            outcome = await proven_backup(self._store, self._job, BackupReason.UPGRADE, key)
        upgrade.is_backed_up = outcome.has_passed
        return outcome

    async def _configure(self) -> Outcome:
        cluster, version = self._cluster, self._upgrade.to_version
        if self._upgrade.has_control_plane:
            return passed()
        for machine in Members(await control_plane_of(self._store, cluster)).starting:
            if version_of(cluster, machine) != version:
                # It would join with the images of another version than its own.
                return running(f"Waiting for {machine.metadata.name} to join.")
        async with self._connector.listing(cluster, "kubeadm settings") as kube:
            await configure_kubeadm(kube, self._versions, version)
        return passed()

    async def _replace(self, control_plane: Outcome) -> Outcome:
        if self._upgrade.has_control_plane:
            return passed()
        return await self.replacing.step(control_plane)

    async def _addons(self) -> Outcome:
        upgrade = self._upgrade
        if upgrade.has_control_plane:
            return passed()
        if self._cluster.upgrade_paused:
            return PAUSED
        components = self._versions.components_of(upgrade.to_version)
        async with self._connector.listing(self._cluster, "add-ons") as kube:
            dns_tag = components.coredns if components else None
            rolling = await update_addons(kube, upgrade.to_version, dns_tag)
        if rolling:
            return pending(f"Waiting for the new pods of {', '.join(rolling)} in kube-system.")
        return passed()

    async def _pools(self) -> Outcome:
        """One at a time. A pool that waits for consent does not hold up the others."""
        cluster, upgrade = self._cluster, self._upgrade
        pools = await self._store.records(NODE_POOLS, cluster.account_name).all(cluster.contents())
        machines = await machines_of(self._store, cluster)
        pools.sort(key=lambda it: (it.metadata.name != upgrade.pool_name, it.metadata.name))
        lagging = {it.metadata.name: _progress(it) for it in pools if self._lags(it, machines)}
        if not lagging:
            upgrade.pool_name = None
            return await self._other_nodes(machines)
        free = [name for name, outcome in lagging.items() if outcome.reason != LOCAL_VOLUMES]
        if not free:
            return failed(" ".join(each.message for each in lagging.values()), LOCAL_VOLUMES)
        upgrade.pool_name = free[0]
        return lagging[free[0]]

    def _lags(self, pool: NodePool, machines: Sequence[Machine]) -> bool:
        version = self._upgrade.to_version if self._cluster.first_version else None
        outdated = outdated_workers(self._cluster, pool, machines, version)
        return any(ReplacementReason.VERSION in each.reasons for each in outdated)

    async def _other_nodes(self, machines: Sequence[Machine]) -> Outcome:
        """Names the nodes that lag and are in no pool, such as those that somebody has joined."""
        own = {each.metadata.name for each in machines if each.pool_name or each.is_control_plane}
        async with self._connector.listing(self._cluster, "nodes") as kube:
            versions = {
                node["metadata"]["name"]: text_at(node, "status.nodeInfo.kubeletVersion")
                async for node in kube.items(NODES_PATH)
            }
        others = [
            f"{name} ({version or 'unknown'})"
            for name, version in versions.items()
            if name not in own and version != self._upgrade.to_version
        ]
        if not others:
            return passed()
        return passed(
            f"These nodes are in no pool, so upgrade them yourself: {some_of(others, _MAX_NAMED)}."
        )


async def _reporting(step: _Step) -> Outcome:
    try:
        return await step()
    except ApiError as error:
        return failed(str(error), error.code)


def _progress(pool: NodePool) -> Outcome:
    subject, check = f"The pool {pool.metadata.name}", pool.status.checks.get(REPLACEMENT_CHECK)
    if check is None or check.generation != pool.record_version or check.status:
        return running(f"{subject} is next.")
    message = f"{subject}: {check.message}"
    return failed(message, check.reason) if check.error else Outcome(check.state, message)
