"""Replaces control-plane machines one at a time: a new one joins, and then an old one leaves."""

from collections.abc import Sequence

from adapters.mongo.store import Store
from entities.base import now
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.upgrade import (
    JOIN_FAILED,
    RESUME,
    ClusterUpgrade,
    ClusterUpgradeState,
    JoinFailure,
)
from entities.machines.local_volumes import LOCAL_VOLUMES, LocalVolume, named, remedy
from entities.machines.machine import Machine, Members
from entities.machines.outdated import outdated_control_plane, to_replace
from entities.node_pools.autoscaling import explain
from entities.node_pools.pool import NODE_POOLS
from services.built_clusters.pki import pki_of
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import (
    add_machine,
    control_plane_of,
    machines_of,
    retire,
    retire_replaced,
)
from services.machines.local_volumes import volumes_without_consent
from services.machines.nodes import control_plane_fault
from services.reconcilers.managed_clusters.control_plane import change_members
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, failed, passed, pending, running, waiting

PAUSED = waiting(f"The upgrade is paused. Go on with {RESUME}.")


async def due_machines(
    connector: ClusterConnector, cluster: Cluster, members: Members
) -> tuple[list[Machine], list[LocalVolume]]:
    """The outdated machines, and the volumes that keep some of them. Raises an ApiError.

    One with volumes whose certificates alone are due is left out, and renews them in place.
    """
    outdated = outdated_control_plane(cluster, members.running, now())
    volumes = await volumes_without_consent(connector, cluster, [it.machine for it in outdated])
    holders = {each.machine_name for each in volumes}
    due = {it.name: it.machine for it in outdated if not (it.name in holders and it.is_only_aged)}
    return list(due.values()), [each for each in volumes if each.machine_name in due]


class Replacing:
    def __init__(
        self, connector: ClusterConnector, job: Job[Cluster], upgrade: ClusterUpgrade
    ) -> None:
        self._connector, self._job, self._cluster = connector, job, job.record
        self._upgrade = upgrade

    async def withdraw_unfit(self) -> None:
        """Retire a replacement that has failed, or whose change was taken back before it joined."""
        members = await self._members()
        newcomers = [it for it in (*members.dead, *members.starting) if not it.joined_at]
        unwanted = {each.name for each in outdated_control_plane(self._cluster, newcomers, now())}
        for machine in (each for each in newcomers if each.replaces):
            name = machine.metadata.name
            if machine.is_broken and name not in unwanted:
                cause = f"The new machine {name} failed: {explain(machine).rstrip('.')}."
                self._upgrade.failure = JoinFailure(message=cause, console=machine.console_tail)
            if machine.is_broken or (name in unwanted and not machine.holds_secret):
                return await self._withdraw(members, machine)
        return None

    async def step(self, control_plane: Outcome) -> Outcome:
        """`control_plane` has passed while no machine is joining, leaving or unready."""
        cluster, members = self._cluster, await self._members()
        if not control_plane.has_passed or len(members.running) < len(members.all):
            left = len(outdated_control_plane(cluster, members.all, now()))
            summary = f"Machines to be replaced: {left}." if left else ""
            return running(f"{summary} {control_plane.message}".strip())
        due, volumes = await due_machines(self._connector, cluster, members)
        has_surplus = len(members.all) > cluster.spec.availability_mode.machines
        if not (due or has_surplus):
            self._upgrade.failure = None
            return await self._unhealthy(members.all) or passed()
        if not has_surplus and (obstacle := self._obstacle()):
            return obstacle
        holders = {each.machine_name for each in volumes}
        free = [each for each in due if each.metadata.name not in holders]
        # Nothing starts that could not finish, or the API servers would stay on two versions.
        if volumes and not (has_surplus and free):
            return await self._held_by(volumes)
        if not has_surplus and self._upgrade.state is not ClusterUpgradeState.RUNNING:
            self._upgrade.ask_for_new_backup()
            return running("It goes on after a new backup.")
        if unhealthy := await self._unhealthy(members.all):
            return unhealthy
        if has_surplus:
            return await self._retire(members, _leaver(members, free))
        return await self._add(members, free[0])

    async def _members(self) -> Members:
        return Members(await control_plane_of(self._connector.store, self._cluster))

    def _obstacle(self) -> Outcome | None:
        if failure := self._upgrade.failure:
            advice = f"Remove the cause and try again with {RESUME}, or take the change back."
            return failed(f"{failure.message} The old machines keep serving. {advice}", JOIN_FAILED)
        return PAUSED if self._cluster.upgrade_paused else None

    async def _held_by(self, volumes: Sequence[LocalVolume]) -> Outcome:
        """Consent covers the workers too, so their volumes are named as well."""
        cluster, store = self._cluster, self._connector.store
        pools = await store.records(NODE_POOLS, cluster.account_name).all(cluster.contents())
        due = to_replace(cluster, pools, await machines_of(store, cluster), now())
        workers = [each.machine for each in due if each.machine.pool_name]
        cause = f"Control-plane machines hold local volumes: {named(volumes)}."
        if later := await volumes_without_consent(self._connector, cluster, workers):
            cause += f" So do workers that are to be replaced: {named(later)}."
        return failed(f"{cause} {remedy(RESUME)}", LOCAL_VOLUMES)

    async def _unhealthy(self, machines: Sequence[Machine]) -> Outcome | None:
        """Asks the cluster, because a change of members is safe only while all are well."""
        if renewing := [each.metadata.name for each in machines if each.is_renewing]:
            return running(f"Waiting for {renewing[0]} to renew its certificates.")
        cluster, names = self._cluster, [each.metadata.name for each in machines]
        etcd_ca = pki_of(self._connector.keys, cluster).etcd_ca
        async with self._connector.listing(cluster, "control plane") as kube:
            fault = await control_plane_fault(kube, cluster.spec.distribution, etcd_ca, names)
        return pending(fault) if fault else None

    async def _withdraw(self, members: Members, machine: Machine) -> None:
        await change_members(self._job, members, lambda tx: retire(tx, machine))

    async def _add(self, members: Members, old: Machine) -> Outcome:
        cluster = self._cluster
        spec = cluster.spec.control_plane.model_copy(update={"zone": old.spec.zone})
        await change_members(
            self._job, members, lambda tx: add_machine(tx, cluster, spec, replaces=old)
        )
        return running(f"A machine is starting to replace {old.metadata.name}.")

    async def _retire(self, members: Members, machine: Machine) -> Outcome:
        async def change(tx: Store) -> None:
            await retire_replaced(tx, self._cluster, machine)

        await change_members(self._job, members, change)
        return running(f"The machine {machine.metadata.name} is being removed.")


def _leaver(members: Members, free: Sequence[Machine]) -> Machine:
    """The one whose place was taken, which keeps the zones even. If none is outdated any more,
    the newest."""
    taken = {each.replaces for each in members.all}
    replaced = [each for each in free if each.metadata.name in taken]
    return (replaced or free or [max(members.all, key=lambda each: each.creation_time)])[0]
