"""Which machines are to be replaced, and why."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from entities.built_clusters.cluster import Cluster
from entities.built_clusters.distribution import Distribution
from entities.machines.machine import Machine, MachinePhase, MachineRole, MachineSpec
from entities.node_pools.pool import NodePool
from entities.versions.version import parsed

REPLACE_AHEAD = timedelta(days=120)
"""How long before its certificates end a machine is replaced; at most a third of their life."""
_IN_PLACE_SHARE = 0.75
_URGENT_SHARE = 0.25
USUAL_LIFETIME = timedelta(days=365)
_LEAST_AGE = timedelta(days=7)


class ReplacementReason(StrEnum):
    """Why a machine is to be replaced."""

    VERSION = "VERSION"
    INSTANCE_TYPE = "INSTANCE_TYPE"
    IMAGE = "IMAGE"
    DISK = "DISK"
    CERTIFICATES = "CERTIFICATES"


@dataclass(frozen=True)
class Outdated:
    machine: Machine
    reasons: tuple[ReplacementReason, ...]

    @property
    def name(self) -> str:
        return self.machine.metadata.name

    @property
    def is_only_aged(self) -> bool:
        """Such a machine keeps its local volumes, since it can renew its certificates in place."""
        return self.reasons == (ReplacementReason.CERTIFICATES,)


def to_replace(
    cluster: Cluster,
    pools: Sequence[NodePool],
    machines: Sequence[Machine],
    moment: datetime,
    version: str | None = None,
) -> list[Outdated]:
    """In the order of their replacement, if the cluster is to run `version`, or else its spec's."""
    found = outdated_control_plane(cluster, machines, moment, version)
    for pool in sorted(pools, key=lambda each: each.metadata.name):
        found += outdated_workers(cluster, pool, machines, version or cluster.spec.version)
    return [each for each in found if not each.machine.marked_for_deletion]


def outdated_control_plane(
    cluster: Cluster, machines: Sequence[Machine], moment: datetime, version: str | None = None
) -> list[Outdated]:
    """With those that are being removed."""
    wanted, found = cluster.spec.control_plane, []
    for machine in _oldest_first(machines):
        if not machine.is_control_plane:
            continue
        reasons = _version_reasons(cluster, machine, version or cluster.spec.version)
        reasons += _shape_reasons(machine.spec, wanted, [wanted.instance_type])
        if _is_due(cluster, machine, moment, share=1) and not _is_fresh(machine, moment):
            reasons.append(ReplacementReason.CERTIFICATES)
        if reasons:
            found.append(Outdated(machine, tuple(reasons)))
    return found


def outdated_workers(
    cluster: Cluster, pool: NodePool, machines: Sequence[Machine], version: str | None
) -> list[Outdated]:
    """With those that are being removed. A pool that is being deleted has none.

    Without a `version`, any will do.
    """
    found = []
    for machine in _oldest_first(machines):
        if machine.pool_name != pool.metadata.name or pool.marked_for_deletion:
            continue
        reasons = _version_reasons(cluster, machine, version) if version else []
        if pool.was_reshaped:
            types = [size.name for size in pool.sizes]
            reasons += _shape_reasons(machine.spec, pool.template, types)
        if reasons:
            found.append(Outdated(machine, tuple(reasons)))
    return found


def version_of(cluster: Cluster, machine: Machine) -> str:
    """A machine that has recorded none was made before the cluster's version first changed."""
    return machine.version or cluster.first_version or cluster.spec.version


def control_plane_versions(cluster: Cluster, machines: Sequence[Machine]) -> list[str]:
    """Those that API servers run, the oldest first. The spec's, while there are none."""
    running = {
        version_of(cluster, each)
        for each in machines
        if each.is_control_plane and each.joined_at and each.phase is not MachinePhase.TERMINATING
    }
    return sorted(running, key=parsed) or [cluster.spec.version]


def joining_version(cluster: Cluster, role: MachineRole, machines: Sequence[Machine]) -> str:
    """For a machine that is no step of an upgrade. No kubelet may be ahead of an API server."""
    versions = control_plane_versions(cluster, machines)
    return versions[0] if role is MachineRole.WORKER else versions[-1]


def certificates_end(machine: Machine) -> datetime:
    """Until its API server has been asked, what the distribution gives by default."""
    return machine.certificates_expire_at or machine.creation_time + USUAL_LIFETIME


def must_renew_in_place(cluster: Cluster, machine: Machine, moment: datetime) -> bool:
    """Whether it should have been replaced for its certificates some time ago."""
    return _is_due(cluster, machine, moment, _IN_PLACE_SHARE)


def delaying_renewal(
    cluster: Cluster, machine: Machine, others: Sequence[Machine], moment: datetime
) -> list[Machine]:
    """The members that are joining, leaving or down, so that restarting this one's etcd could cost
    the quorum. Near its certificates' end it waits for none."""
    if _is_due(cluster, machine, moment, _URGENT_SHARE):
        return []
    return [
        each
        for each in others
        if each.phase is not MachinePhase.RUNNING or each.unready_since or each.marked_for_deletion
    ]


def _is_due(cluster: Cluster, machine: Machine, moment: datetime, share: float) -> bool:
    """k3s renews its certificates itself."""
    is_kubeadm = cluster.spec.distribution is Distribution.KUBEADM
    if not (is_kubeadm and machine.is_control_plane and machine.joined_at):
        return False
    end = certificates_end(machine)
    lifetime = end - (machine.certificates_issued_at or machine.creation_time)
    return end - moment < min(REPLACE_AHEAD, lifetime / 3) * share


def _is_fresh(machine: Machine, moment: datetime) -> bool:
    """With a clock that is months ahead, each replacement would be due at once."""
    return machine.replaces is not None and moment - machine.creation_time < _LEAST_AGE


def _oldest_first(machines: Sequence[Machine]) -> list[Machine]:
    return sorted(machines, key=lambda each: (each.creation_time, each.id))


def _version_reasons(cluster: Cluster, machine: Machine, version: str) -> list[ReplacementReason]:
    return [] if version_of(cluster, machine) == version else [ReplacementReason.VERSION]


def _shape_reasons(
    made: MachineSpec, wanted: MachineSpec, types: Collection[str]
) -> list[ReplacementReason]:
    is_same_type = made.instance_type in types and (made.spot, made.gpu) == (
        wanted.spot,
        wanted.gpu,
    )
    differs = {
        ReplacementReason.INSTANCE_TYPE: not is_same_type,
        ReplacementReason.IMAGE: made.image != wanted.image,
        ReplacementReason.DISK: made.disk_gib != wanted.disk_gib,
    }
    return [reason for reason, holds in differs.items() if holds]
