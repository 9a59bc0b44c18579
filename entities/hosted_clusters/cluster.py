"""Hosted clusters: control planes that run as pods of another cluster, or as processes."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.spec import BuiltSpec
from entities.clouds.providers import CloudProvider
from entities.clusters.cluster import CLUSTERS
from entities.hosted_clusters.spec import HostedAccess, HostedComponent, HostedEtcd, HostedSpec
from entities.records.record import Sealed

HOST_CLUSTER = "spec.hosted.hostCluster"
PKI_CHECK, WORKERS_CHECK = "pki", "workers"
DEFAULT_LIFETIME_SECONDS = 3600
MIN_LIFETIME_SECONDS, MAX_LIFETIME_SECONDS = 60, 7 * 24 * 3600


class Component(StrEnum):
    """In the order they start. Each is the name of a check, and a field of `spec.hosted`."""

    ETCD = "etcd"
    API_SERVER = "apiServer"
    CONTROLLER_MANAGER = "controllerManager"
    SCHEDULER = "scheduler"


class PlannedComponent(HostedComponent):
    replicas: int = 1


class PlannedEtcd(HostedEtcd):
    replicas: int = 1


class HostedPlan(HostedSpec):
    """As it is stored. In a host cluster, the images in use, `etcd.storageSize` and `access.type`
    are always set."""

    etcd: PlannedEtcd = Field(default_factory=PlannedEtcd)
    api_server: PlannedComponent = Field(default_factory=PlannedComponent)
    controller_manager: PlannedComponent = Field(default_factory=PlannedComponent)
    scheduler: PlannedComponent = Field(default_factory=PlannedComponent)
    access: HostedAccess = Field(default_factory=HostedAccess)

    def of(self, component: Component) -> PlannedComponent | PlannedEtcd:
        return {
            Component.API_SERVER: self.api_server,
            Component.CONTROLLER_MANAGER: self.controller_manager,
            Component.SCHEDULER: self.scheduler,
        }.get(component, self.etcd)


class HostedClusterSpec(BuiltSpec):
    hosted: HostedPlan


class HostedCluster(BuiltCluster):
    spec: Annotated[HostedClusterSpec, Internal]
    sealed_leaves: Annotated[Sealed | None, Internal] = None

    def spec_for(self, step: str) -> HostedClusterSpec:
        """The spec as it applies to one step, which an upgrade may still hold at the old one."""
        outgoing = self.open_upgrade.outgoing.get(step) if self.open_upgrade else None
        if outgoing is None:
            return self.spec
        spec = self.spec.model_copy(deep=True, update={"version": outgoing.version})
        if step != WORKERS_CHECK:
            spec.hosted.of(Component(step)).image = outgoing.image
        return spec


HOSTED_CLUSTERS = CLUSTERS.part(HostedCluster, {"spec.cloudProvider": CloudProvider.HOSTED})
PROCESS_CLUSTERS = HOSTED_CLUSTERS.part(HostedCluster, {HOST_CLUSTER: None})
"""Those that run on the server's machine."""


class JoinCommand(Model):
    """Makes a Linux machine a worker. Both commands hold the same secret token and pin the CA."""

    command: str
    """To paste into the machine's shell. It installs what is missing, then joins."""
    short_command: str
    """One line for root, on a machine that has containerd, kubelet and kubeadm, or else k3s."""
    endpoint: str
    """The URL that the machine must be able to reach."""
    token_id: str
    """The token's public half. To revoke it, delete the Secret `kube-system/bootstrap-token-ID`."""
    expires_at: datetime
    """Until then, any number of machines can join with it. Those that have joined stay."""
