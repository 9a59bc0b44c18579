"""The models of the fleet summary."""

from datetime import datetime

from entities.base import Id, Long, Model


class ValueCount(Model):
    """How many records have one value."""

    value: str | None = None
    """The value; null for the records that have none."""
    count: int
    """How many have it."""


class ReadyCounts(Model):
    """How many records there are, and how many of them are ready."""

    total: int
    """All of them."""
    ready: int
    """Those whose `status.isReady` is true, except offline clusters and stale nodes."""


class ClusterCounts(ReadyCounts):
    """How many clusters there are, whoever owns them. Each list has the largest count first."""

    online: int
    """Those that answered in the last 60 seconds."""
    offline: int
    """The others."""
    by_provider: list[ValueCount]
    """By `spec.cloudProvider`."""
    by_region: list[ValueCount]
    """By cloud region; null for clusters outside a cloud account."""
    by_phase: list[ValueCount]
    """By `status.phase`; null for attached clusters."""


class ReleaseCounts(ReadyCounts):
    """How many Helm releases there are."""

    drifted: int
    """Those whose objects differ from what was deployed."""


class VolumeCounts(Model):
    """How many persistent volumes there are."""

    total: int
    """All of them."""
    by_phase: list[ValueCount]
    """By `status.phase`, the largest count first."""
    by_status: list[ValueCount]
    """By `status.displayStatus`, in which a volume that is being deleted is `Terminating`. Stale
    volumes count as `Stale`."""


class DeviceCounts(Model):
    """How many devices the VPNs have."""

    total: int
    """All of them."""
    connected: int
    """Those with a handshake in the last five minutes."""


class FleetCapacity(Model):
    """The sums over all nodes and volumes, as their clusters last reported them."""

    cpu_millicores: Long
    """Processors, in thousandths of a core."""
    memory_bytes: Long
    """Memory."""
    gpus: Long
    """Resources named `VENDOR/gpu`, such as `nvidia.com/gpu`."""
    pods: Long
    """How many pods the nodes can hold."""
    storage_bytes: Long
    """The size of all persistent volumes."""


class ExpiringCluster(Model):
    """A cluster that will be deleted soon."""

    id: Id
    """Its id."""
    name: str
    """Its name."""
    expires_at: datetime
    """When it expires."""


class ExpiringClusters(Model):
    """The clusters that expire soon, or are overdue, and are not yet being deleted."""

    total: int
    """How many there are."""
    items: list[ExpiringCluster]
    """Up to `limit` of them, the soonest first."""


class FleetSummary(Model):
    """An account's fleet at a glance. Only the parts that a query selects are computed."""

    clusters: ClusterCounts
    """Its clusters."""
    node_pools: ReadyCounts
    """Its node pools."""
    nodes: ReadyCounts
    """The nodes of its clusters."""
    nodes_by_status: list[ValueCount]
    """The same nodes by `status.displayStatus`, which tells the cordoned ones from the others.
    Stale nodes count as `Stale`."""
    releases: ReleaseCounts
    """Its Helm releases."""
    volumes: VolumeCounts
    """The persistent volumes of its clusters."""
    vpn_devices: DeviceCounts
    """The devices of its VPNs."""
    capacity: FleetCapacity
    """What its nodes and volumes add up to."""
    expiring: ExpiringClusters
    """The clusters that are about to expire."""
