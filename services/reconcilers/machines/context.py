"""A machine with the records around it, as one run of its reconciler sees them."""

from dataclasses import dataclass
from datetime import timedelta

from adapters.cloud import CloudSite
from adapters.kubernetes import KubeClient, segment
from adapters.mongo.store import Store
from entities.base import now
from entities.built_clusters.cluster import Cluster
from entities.clouds.cloud import Instance, InstanceState, Owner
from entities.clouds.site import Site, site_at
from entities.machines.machine import Machine, MachinePhase, MachineRole
from entities.records.conditions import Not
from entities.timing import TIMING
from entities.versions.table import VersionTable
from services.clouds.sites import CloudSites
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import machines_of
from services.machines.nodes import NODES_PATH
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps, StopStep, running

_REQUEST_SECONDS = 15


@dataclass(frozen=True)
class MachineContext:
    connector: ClusterConnector
    cloud_sites: CloudSites
    versions: VersionTable
    job: Job[Machine]
    steps: Steps
    cluster: Cluster
    sites: list[Site]

    @property
    def machine(self) -> Machine:
        return self.job.record

    @property
    def name(self) -> str:
        return self.machine.metadata.name

    @property
    def node_path(self) -> str:
        return f"{NODES_PATH}/{segment(self.name)}"

    @property
    def owner(self) -> Owner:
        return self.cluster.owner(self.cloud_sites.clouds.installation_id)

    @property
    def site(self) -> Site | None:
        return site_at(self.sites, self.machine.spec.place)

    @property
    def home(self) -> Site | None:
        return site_at(self.sites, self.cluster.place())

    @property
    def instance(self) -> Instance | None:
        """As the site's latest listing shows it."""
        return self.site.instance(self.name) if self.site else None

    @property
    def is_gone(self) -> bool:
        """Whether the instance is missing from a listing that is recent enough to show it."""
        machine, site = self.machine, self.site
        if self.instance or not (site and site.observed_at and machine.launch_requested_at):
            return False
        # A new instance can drop out of listings again.
        is_established = machine.joined_at or machine.phase is MachinePhase.TERMINATING
        if machine.was_listed and is_established:
            return True
        visible_at = machine.launch_requested_at + timedelta(seconds=TIMING.cloud_visibility)
        # A listing that a wrong clock dated ahead may be older than the launch.
        return visible_at < site.observed_at <= now()

    @property
    def is_running(self) -> bool:
        return self.instance is not None and self.instance.state is InstanceState.RUNNING

    async def cloud(self) -> CloudSite:
        account, place = self.machine.account_name, self.machine.spec.place
        return await self.cloud_sites.open_pinned(account, place, self.sites)

    def kube(self) -> KubeClient:
        if (access := self.connector.access(self.cluster)) is None:
            raise StopStep(running("Waiting for the cluster's endpoint."))
        return KubeClient(access, self.connector.egress, request_timeout=_REQUEST_SECONDS)

    async def other_control_plane(self, tx: Store | None = None) -> list[Machine]:
        others = {"spec.role": MachineRole.CONTROL_PLANE, "_id": Not(self.machine.id)}
        return await machines_of(tx or self.connector.store, self.cluster, others)
