"""Keeps the control plane at its size, changing one member at a time."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta

from adapters.mongo.store import Store
from entities.base import at_most_now, now
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.spec import AvailabilityMode
from entities.clouds.cloud import Endpoint
from entities.clouds.site import Site, site_at
from entities.machines.machine import Machine, MachinePhase, Members
from entities.machines.unrecorded import unrecorded_control_plane
from services.clouds.sites import sites_of
from services.machines.life_cycle import add_machine, control_plane_of, retire
from services.reconcilers.built_clusters.phase import PAUSED
from services.reconcilers.runtime.job import Job, Superseded
from services.reconcilers.runtime.steps import Outcome, failed, outcome_of, passed, running

REPLACE_EVERY = timedelta(minutes=5)
_NO_BALANCER = running("Waiting for the load balancer.")


class ControlPlane:
    def __init__(self, store: Store, job: Job[Cluster]) -> None:
        self._store, self._job, self._cluster = store, job, job.record

    async def step(self) -> Outcome:
        cluster = self._cluster
        members = Members(await control_plane_of(self._store, cluster))
        joined = (each.joined_at for each in members.all if each.joined_at)
        cluster.founded_at = cluster.founded_at or next(joined, None)
        home = site_at(await sites_of(self._store, cluster), cluster.place())
        is_whole = len(members.running) >= cluster.spec.availability_mode.machines
        if home and not is_whole and (unrecorded := unrecorded_control_plane(home, members.all)):
            return _undecided([each.name for each in unrecorded])
        if cluster.founded_at and not members.can_have_quorum:
            return _lost(members)
        if members.leaving:
            return _waiting_for(members.leaving[0], "is being removed")
        if members.dead and not cluster.founded_at:
            return _never_founded(members.dead[0])
        if members.starting:
            return _waiting_for(members.starting[0], "is starting")
        if members.dead:
            return await self._retire(members, members.dead[0])
        if members.unready:
            return _waiting_for(members.unready[0], "is not ready")
        if len(members.all) < cluster.spec.availability_mode.machines:
            return _NO_BALANCER if _awaits_balancer(cluster, home) else await self._add(members)
        return passed()

    async def _add(self, members: Members) -> Outcome:
        cluster = self._cluster
        if cluster.paused:
            return PAUSED
        if founds := cluster.founded_at is None:
            # An earlier first machine may have come far enough to answer.
            cluster.cluster_uid = None
        zone = members.emptiest(cluster.spec.zones)
        spec = cluster.spec.control_plane.model_copy(update={"zone": zone})
        await change_members(
            self._job, members, lambda tx: add_machine(tx, cluster, spec, founds_cluster=founds)
        )
        return running(f"A machine is starting in {zone}.")

    async def _retire(self, members: Members, dead: Machine) -> Outcome:
        cluster, outcome = self._cluster, _failure_of(dead)
        if cluster.paused:
            return outcome.followed_by("It is replaced once the cluster is no longer paused.")
        if not members.has_quorum:
            return outcome.followed_by("It is replaced once the others are ready.")
        cluster.replaced_at = at_most_now(cluster.replaced_at)
        if cluster.replaced_at and now() < (due := cluster.replaced_at + REPLACE_EVERY):
            return outcome.followed_by(
                f"It is replaced at {due:%H:%M:%S} UTC, or sooner with infra_retryCluster."
            )
        await change_members(self._job, members, lambda tx: retire(tx, dead))
        cluster.replaced_at = now()
        return running(f"{_subject(dead)} is being removed.")


async def change_members(
    job: Job[Cluster], seen: Members, change: Callable[[Store], Awaitable[object]]
) -> None:
    """Only if the members are still those that the decision was based on."""

    async def guarded(tx: Store) -> None:
        if _states(await control_plane_of(tx, job.record)) != _states(seen.all):
            raise Superseded
        await change(tx)

    await job.publish()
    await job.act(guarded)


def _awaits_balancer(cluster: Cluster, home: Site | None) -> bool:
    if home is None or cluster.spec.availability_mode is AvailabilityMode.DEV:
        return False
    return home.endpoint is Endpoint.ADDRESS or home.is_changing_endpoint


def _states(machines: list[Machine]) -> set[tuple[str, int, MachinePhase]]:
    return {(each.id, each.record_version, each.phase) for each in machines}


def _subject(machine: Machine) -> str:
    return f"The machine {machine.metadata.name}"


def _waiting_for(machine: Machine, state: str) -> Outcome:
    outcome = outcome_of(machine, f"{_subject(machine)} {state}")
    return running(f"{_subject(machine)} {state}.") if outcome.has_passed else outcome


def _failure_of(machine: Machine) -> Outcome:
    subject = f"{_subject(machine)} {'was lost' if machine.joined_at else 'failed'}"
    found = outcome_of(machine, subject)
    message = found.message if found.has_failed else subject
    return replace(failed(message, found.reason), culprit=machine.metadata.name)


def _never_founded(first: Machine) -> Outcome:
    outcome = _failure_of(first).followed_by("infra_retryCluster starts again with a new machine.")
    return replace(outcome, is_permanent=True)


def _undecided(names: list[str]) -> Outcome:
    """Unrecorded machines may be etcd members, so its size and quorum are unknown."""
    message = (
        f"The control plane has machines without a record: {', '.join(names)}. Nothing in it is "
        "replaced until they are adopted or removed with `fleetgraph unrecorded`."
    )
    return failed(message, "UNRECORDED_MACHINES")


def _lost(members: Members) -> Outcome:
    names = ", ".join(each.metadata.name for each in members.dead) or "its machines"
    message = (
        f"The control plane has lost {names}, and with that the cluster's state. It is not "
        "rebuilt, because it would come back empty. Start any instance that was only stopped, or "
        "restore a backup with infra_restoreCluster, or delete the cluster and create it again."
    )
    return failed(message, "CONTROL_PLANE_LOST", permanent=True)
