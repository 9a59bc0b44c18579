"""What a restore does with a managed cluster's machines."""

from collections.abc import Sequence

from entities.built_clusters.cluster import Cluster
from entities.clouds.cloud import InstanceState
from entities.clouds.site import Site, site_at
from entities.machines.machine import Machine
from entities.restores.restore import ClusterRestore


def to_end(restore: ClusterRestore, machines: Sequence[Machine]) -> list[Machine]:
    """The control plane, and the workers that the backup does not know. A kubelet registers its
    node only once, and those may also run a later version."""
    return [
        each
        for each in machines
        if each.is_control_plane
        or each.is_abandoned
        or not (each.joined_at and each.joined_at <= restore.backup_time)
    ]


def with_disks(machines: Sequence[Machine], sites: list[Site]) -> list[Machine]:
    """Those that may hold data which nobody has given up. A stopped instance keeps its disk."""

    def has_ended(machine: Machine) -> bool:
        site = site_at(sites, machine.spec.place)
        instance = site.instance(machine.metadata.name) if site else None
        return instance.state is InstanceState.ENDING if instance else machine.was_listed

    return [each for each in machines if not (each.may_destroy_volumes or has_ended(each))]


def waits_for_restore(cluster: Cluster, machine: Machine) -> bool:
    """A worker that is kept must not be judged, joined or drained by a half-restored cluster."""
    is_down = cluster.restore is not None and cluster.restore.is_open and cluster.restore.has_begun
    is_involved = machine.is_control_plane or machine.is_abandoned
    return is_down and not (is_involved or cluster.marked_for_deletion)
