"""Managed clusters: ones that the server builds in a cloud account, and takes down again."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field

from entities.base import Deprecated, Document, Internal, Model
from entities.built_clusters.spec import BuiltSpec, ManagedSpec
from entities.built_clusters.upgrade import ClusterUpgrade
from entities.clouds.cloud import Owner
from entities.clouds.providers import SUPPORTED_PROVIDERS, CloudProvider
from entities.clouds.site import Place
from entities.cluster_backups.settings import BackupStatus
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.hosted_clusters.spec import HostedStatus
from entities.problems.trouble import Trouble
from entities.records.conditions import In, Not, SameAs, ValueAt
from entities.records.record import Sealed
from entities.records.status import Status
from entities.restores.restore import ClusterRestore

NOT_AN_OBJECT = Deprecated("A cluster is not a Kubernetes object.")
DISABLED_ADDONS = ("traefik",)
"""For new clusters. Traefik's Jobs wait for a worker, so a pool at zero would launch one."""
EXPIRY_HELD: Document = {"heldExpiry": SameAs(ValueAt("expiresAt")), "expiresAt": Not(None)}
"""The query for clusters whose expiry a restore has held."""
RESTORING: Document = {"restore": Not(None), "restore.finishedAt": None}
"""The query for clusters whose restore from a backup has not ended."""


class ClusterPhase(StrEnum):
    """Where a managed cluster is in its life. `Failed` waits for a person."""

    PENDING = "Pending"
    PROVISIONING = "Provisioning"
    PROVISIONED = "Provisioned"
    FAILED = "Failed"
    DELETING = "Deleting"


class Culprit(Model):
    check: str
    machine: str
    """Its console output is added to that check, for members."""


class ClusterStatus(Status):
    """What the server last saw."""

    phase: ClusterPhase | None = ClusterPhase.PENDING
    """Where the cluster is in its life; null for an attached one."""
    reason: str | None = None
    """What the cluster is waiting for, or why it failed."""
    plugins: dict[str, Any] | None = None
    """What each admission plugin last reported, by its name."""
    hosted: HostedStatus | None = None
    """A hosted cluster's endpoint and ports, once it has them."""
    backups: BackupStatus | None = None
    """Its last good backup and its next; null for an attached cluster."""
    culprit: Annotated[Culprit | None, Internal] = None

    def enter(self, phase: ClusterPhase, reason: str | None) -> None:
        self.phase, self.reason, self.culprit = phase, reason, None


class EncodedValue(Model):
    """Text in an encoding."""

    value: str
    """The encoded text."""
    encoding: str = "base64"
    """Always `base64`."""


class BuiltCluster(ClusterRecord):
    """What clusters in a cloud and hosted ones share. Change a spec only through its own kind."""

    spec: Annotated[BuiltSpec, Internal]
    """Resolvers publish this and the next two, which attached clusters store differently."""
    status: Annotated[ClusterStatus, Internal] = Field(default_factory=ClusterStatus)
    paused: Annotated[bool, Internal] = False
    expires_at: datetime | None = None
    """When the cluster is deleted, with its pools."""
    held_expiry: Annotated[datetime | None, Internal] = None
    """The `expires_at` that came from a backup. That expiry does not delete the cluster."""
    upgrade: ClusterUpgrade | None = None
    """Its latest upgrade, if it has had one."""
    upgrade_paused: Annotated[bool, Internal] = False
    """While true, no further machine is replaced. A resolver publishes it."""
    api_version: Annotated[str | None, NOT_AN_OBJECT] = None
    """Always null."""
    kind: Annotated[str | None, NOT_AN_OBJECT] = None
    """Always null."""
    restore: ClusterRestore | None = None
    """Its latest restore from a backup, if it has had one."""
    sealed_pki: Annotated[Sealed | None, Internal] = None
    access_issued_at: Annotated[datetime | None, Internal] = None
    founded_at: Annotated[datetime | None, Internal] = None
    """When its control plane first came up. From then on it has state, and is never founded
    again."""
    disabled_addons: Annotated[list[str], Internal] = Field(default_factory=list)
    """What k3s must not install. It never changes: a server that starts with another list than
    the others installs the difference, or uninstalls it."""
    teardown_since: Annotated[datetime | None, Internal] = None
    """When its deletion stopped waiting for a final backup."""
    forgotten: Annotated[bool, Internal] = False
    """Set by a forced deletion: the records are deleted even if outside resources remain."""

    @property
    def open_upgrade(self) -> ClusterUpgrade | None:
        return None if self.upgrade is None or self.upgrade.is_done else self.upgrade

    @property
    def runs_as_processes(self) -> bool:
        return self.spec.hosted is not None and self.spec.hosted.host_cluster is None

    @property
    def is_restoring(self) -> bool:
        return self.restore is not None and self.restore.is_open

    def contents(self) -> Document:
        """The query for its pools, machines or sites."""
        return {"clusterName": self.metadata.name, "clusterId": self.id}


class Cluster(BuiltCluster):
    """A cluster that the server built. In gets and links, it may also be an attached one."""

    spec: Annotated[ManagedSpec, Internal]
    replaced_at: Annotated[datetime | None, Internal] = None
    """When a control-plane machine was last retired for a new one."""
    certificate_trouble: Annotated[Trouble | None, Internal] = None
    """Set while k3s must be restarted to renew its certificates."""
    first_version: Annotated[str | None, Internal] = None
    """Its version before that first changed."""
    may_destroy_volumes_on: Annotated[list[str], Internal] = Field(default_factory=list)
    """The machines that a caller has agreed to replace, whatever local volumes they hold."""

    def place(self) -> Place:
        return self.spec.control_plane.place

    def owner(self, installation_id: str) -> Owner:
        return Owner(installation_id, self.account_name, self.id, self.metadata.name)


BUILT_CLUSTERS = CLUSTERS.part(
    BuiltCluster, {"spec.cloudProvider": In([*SUPPORTED_PROVIDERS, CloudProvider.HOSTED])}
)
MANAGED_CLUSTERS = CLUSTERS.part(Cluster, {"spec.cloudProvider": In(SUPPORTED_PROVIDERS)})
