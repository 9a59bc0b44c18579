"""A machine: one cloud instance and the node that it becomes. Its name is the node's name."""

import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model
from entities.clouds.site import Place
from entities.kubernetes.scheduling import Taint
from entities.records.kind import NAME, Kind
from entities.records.search import Matches, MatchFilterIn, NamedSearch, OneOf
from entities.records.status import ReconciledRecord
from entities.records.visibility import InCluster

CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"
WORKER_LABEL = "node-role.kubernetes.io/worker"
POOL_LABEL = "fleetgraph.io/pool"
PROVIDER_LABEL = "fleetgraph.io/provider"
INSTANCE_ID_LABEL = "fleetgraph.io/instance-id"
HOSTNAME_LABEL = "kubernetes.io/hostname"
REGION_LABEL = "topology.kubernetes.io/region"
ZONE_LABEL = "topology.kubernetes.io/zone"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"


class MachineRole(StrEnum):
    """What a machine is for."""

    CONTROL_PLANE = "control_plane"
    WORKER = "worker"


class MachinePhase(StrEnum):
    """Where a machine is in its life. Its owner replaces one that is `Failed` or `Lost`."""

    LAUNCHING = "Launching"
    JOINING = "Joining"
    RUNNING = "Running"
    FAILED = "Failed"
    LOST = "Lost"
    DRAINING = "Draining"
    TERMINATING = "Terminating"


class MachineSpec(Model):
    """What a machine was asked to be."""

    role: MachineRole
    """What it is for."""
    place: Place
    """Where it runs."""
    zone: str
    """Its zone."""
    instance_type: str
    """Its size."""
    architecture: str
    """`amd64` or `arm64`."""
    spot: bool = False
    """Whether the cloud may take it back."""
    gpu: bool = False
    """Whether it is set up for its NVIDIA GPUs."""
    disk_gib: int
    """The size of its boot disk."""
    disk_type: str
    """The type of its boot disk."""
    image: str | None = None
    """The image asked for; null for the default."""
    node_labels: dict[str, str] = Field(default_factory=dict)
    """Labels that are kept on its node."""
    node_taints: list[Taint] = Field(default_factory=list)
    """Taints that are kept on its node."""

    def all_labels(self, pool_name: str | None) -> dict[str, str]:
        """`node_labels` and those that say what the node is. The control plane's role is left to
        the distribution, which sets it once the node really is one."""
        return {
            **self.node_labels,
            **({WORKER_LABEL: ""} if self.role is MachineRole.WORKER else {}),
            **({POOL_LABEL: pool_name} if pool_name else {}),
            PROVIDER_LABEL: self.place.provider.value,
            REGION_LABEL: self.place.region,
            ZONE_LABEL: self.zone,
            INSTANCE_TYPE_LABEL: self.instance_type,
        }


class Machine(ReconciledRecord):
    """A cloud instance of a managed cluster."""

    cluster_name: str
    """Its cluster."""
    pool_name: str | None = None
    """Its node pool; null in the control plane."""
    spec: MachineSpec
    """What it was asked to be."""
    phase: MachinePhase = MachinePhase.LAUNCHING
    """Where it is in its life."""
    instance_id: str | None = None
    """The cloud's id for it."""
    private_address: str | None = None
    """Its address in its network."""
    public_address: str | None = None
    """Its address on the internet."""
    joined_at: datetime | None = None
    """When its node first became ready."""
    version: str | None = None
    """The Kubernetes release that it was made with."""
    replaces: str | None = None
    """The machine whose place it was launched to take."""
    certificates_expire_at: datetime | None = None
    """In the control plane: when the certificate of its own API server ends."""
    certificates_issued_at: Annotated[datetime | None, Internal] = None
    renewal_due_since: Annotated[datetime | None, Internal] = None
    is_renewing: Annotated[bool, Internal] = False
    """Stored before a pod renews its certificates in place, and cleared once that has gone."""
    cluster_id: Annotated[str, Internal]
    founds_cluster: Annotated[bool, Internal] = False
    """True for the one machine that starts the cluster rather than joins it."""
    console_tail: Annotated[str | None, Internal] = None
    """The end of its console output, if it failed to join. Not for viewers."""
    launch_requested_at: Annotated[datetime | None, Internal] = None
    """Stored before each launch. While it is null, the cloud has no such instance."""
    was_listed: Annotated[bool, Internal] = False
    holds_secret: Annotated[bool, Internal] = False
    """Stored before the join secret is given, and cleared once it has been withdrawn."""
    secret_given_at: Annotated[datetime | None, Internal] = None
    unready_since: Annotated[datetime | None, Internal] = None
    """When its node was first seen not ready while the cluster was reachable."""
    is_abandoned: Annotated[bool, Internal] = False
    """Retired by a restore, so it ends without leaving the cluster, whose state is replaced."""
    own_labels: Annotated[list[str], Internal] = Field(default_factory=list)
    """The keys that were put on its node, and so may be taken off again."""
    own_taints: Annotated[list[str], Internal] = Field(default_factory=list)
    """Likewise, as `key:effect`."""
    removal_requested: Annotated[bool, Internal] = False
    """Whether a caller asked to remove this specific machine, rather than its pool."""
    may_destroy_volumes: Annotated[bool, Internal] = False
    """Set when it is retired with a caller's consent, or as failed or lost."""
    is_replaced: Annotated[bool, Internal] = False
    """Whether it was retired in good health, because another has taken its place."""
    was_cordoned: Annotated[bool, Internal] = False
    """Stored before its drain cordons the node, so that nobody else's cordon is lifted."""

    @property
    def is_broken(self) -> bool:
        return self.phase in (MachinePhase.FAILED, MachinePhase.LOST)

    @property
    def may_hold_volumes(self) -> bool:
        """Whether to check the cluster for local volumes before terminating it."""
        could_run_pods = bool(self.joined_at or self.secret_given_at or self.holds_secret)
        is_given_up = self.is_broken or self.may_destroy_volumes
        return (
            could_run_pods and not is_given_up and (self.is_replaced or not self.is_control_plane)
        )

    @property
    def is_control_plane(self) -> bool:
        return self.spec.role is MachineRole.CONTROL_PLANE


class SearchMachines(NamedSearch):
    """Filters for machines; all must match."""

    pool_name: Annotated[MatchFilterIn | None, Matches("poolName")] = None
    """Matches the node pool's name."""
    phase: Annotated[MatchFilterIn | None, Matches("phase", OneOf(MachinePhase))] = None
    """Matches the phase."""


def new_machine_name(cluster_name: str, pool_name: str | None) -> str:
    """Never used before, and fit for a node, a label's value and a Compute Engine instance."""
    return f"{_name_prefix(cluster_name, pool_name)}-{secrets.token_hex(5)}"


def is_control_plane_name(cluster_name: str, name: str) -> bool:
    return name.rpartition("-")[0] == _name_prefix(cluster_name, None)


def _name_prefix(cluster_name: str, pool_name: str | None) -> str:
    words = [word[:20].rstrip("-") for word in (cluster_name, pool_name or "control-plane")]
    prefix = "-".join(words)
    return prefix if prefix[0].isalpha() else f"m{prefix}"


MACHINES = Kind(
    Machine,
    "machine",
    "machines",
    key=("clusterName", NAME),
    index_prefixes=((), ("clusterName",), ("clusterName", "poolName")),
    visibility=InCluster(),
)


class Members:
    """The machines of a control plane by state, and whether they have a quorum."""

    def __init__(self, machines: Sequence[Machine]) -> None:
        self.all = [each for each in machines if each.is_control_plane]
        self.leaving = [each for each in self.all if each.marked_for_deletion]
        staying = [each for each in self.all if not each.marked_for_deletion]
        self.dead = [each for each in staying if each.is_broken]
        self.running = [each for each in staying if each.phase is MachinePhase.RUNNING]
        self.starting = [each for each in staying if each not in (*self.dead, *self.running)]
        self.unready = [each for each in self.running if each.unready_since]
        self._voters = sum(1 for each in staying if each.joined_at)

    @property
    def can_have_quorum(self) -> bool:
        """Once false for a cluster that has started, no new machine can restore its etcd quorum."""
        return len(self.running) * 2 > self._voters

    @property
    def has_quorum(self) -> bool:
        return (len(self.running) - len(self.unready)) * 2 > self._voters

    def emptiest(self, zones: Sequence[str]) -> str:
        used = Counter(each.spec.zone for each in self.all)
        return min(zones, key=lambda zone: used[zone])
