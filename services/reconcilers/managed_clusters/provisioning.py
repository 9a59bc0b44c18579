"""Gives a cluster its network and control plane."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from adapters.mongo.store import Store
from entities.built_clusters.cluster import Cluster, ClusterPhase
from entities.built_clusters.spec import AvailabilityMode
from entities.built_clusters.upgrade import ClusterUpgradeState
from entities.clouds.cloud import API_PORT, CloudFailure, Endpoint, Network
from entities.clouds.site import Site, site_at
from entities.clusters.cluster import CONTROL_PLANE_CHECK, NETWORK_CHECK
from entities.records.status import CheckMeta
from entities.timing import TIMING
from entities.versions.table import VersionTable
from services.clouds.sites import ensure_site, sites_of
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import control_plane_of, machines_of
from services.machines.unrecorded import unrecorded_in
from services.reconcilers.built_clusters.phase import PAUSED, conclude
from services.reconcilers.managed_clusters.control_plane import ControlPlane
from services.reconcilers.managed_clusters.upgrading import Renewal, Upgrading
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, Steps, outcome_of, passed, running, waiting

STEPS = (
    CheckMeta(name=NETWORK_CHECK, title="Build the network and the API endpoint"),
    CheckMeta(name=CONTROL_PLANE_CHECK, title="Run the control plane"),
)


class Provisioning:
    def __init__(self, store: Store, job: Job[Cluster], steps: Steps) -> None:
        self._store, self._job, self._cluster, self._steps = store, job, job.record, steps
        self._control_plane = ControlPlane(store, job)
        self.has_endpoint = asyncio.Event()

    def is_booting(self) -> bool:
        cluster = self._cluster
        return cluster.founded_at is None and cluster.status.phase is not ClusterPhase.FAILED

    async def run(self, connector: ClusterConnector, versions: VersionTable) -> None:
        """Returns when an upgrade begins or ends, which changes the cluster's checks."""
        cluster, upgrade = self._cluster, self._cluster.open_upgrade
        renewal = Renewal(connector, cluster)
        upgrading = upgrade and Upgrading(connector, versions, self._job, self._steps, upgrade)
        while cluster.open_upgrade is upgrade:
            network = await self.network()
            if cluster.endpoint:
                self.has_endpoint.set()
            if upgrading and not cluster.paused:
                await upgrading.replacing.withdraw_unfit()
            control_plane = await self._control_plane.step() if cluster.sealed else waiting()
            outcomes = {NETWORK_CHECK: network, CONTROL_PLANE_CHECK: control_plane}
            if upgrading:
                await upgrading.step(control_plane)
            conclude(cluster, self._steps, outcomes)
            if cluster.open_upgrade and not cluster.status.reason:
                cluster.status.reason = cluster.open_upgrade.message or None
            machines = await control_plane_of(self._store, cluster)
            if control_plane.has_passed:
                await renewal.begin_if_due(machines)
            await self._job.publish()
            if cluster.open_upgrade is upgrade:
                is_settled = self._is_settled(outcomes.values())
                await asyncio.sleep(TIMING.cluster_settled_poll if is_settled else TIMING.busy_poll)

    def _is_settled(self, outcomes: Iterable[Outcome]) -> bool:
        cluster, upgrade = self._cluster, self._cluster.open_upgrade
        if cluster.paused or cluster.status.phase is ClusterPhase.FAILED:
            return True
        is_upgrading = upgrade and upgrade.state is ClusterUpgradeState.RUNNING
        return not is_upgrading and all(each.has_passed for each in outcomes)

    async def network(self) -> Outcome:
        cluster, place = self._cluster, self._cluster.place()
        subject = f"The network in {place.region}"
        site = site_at(await sites_of(self._store, cluster), place)
        if site and not self._is_outgrown(site):
            if site.network and site.network.endpoint:
                _describe(cluster, site.network, site.network.endpoint)
            return await self._site_outcome(site, subject)
        if cluster.paused:
            return PAUSED
        is_single = cluster.spec.availability_mode is AvailabilityMode.DEV
        endpoint = Endpoint.ADDRESS if is_single else Endpoint.LOAD_BALANCER
        await self._job.act(
            lambda tx: ensure_site(tx, cluster, place, cluster.spec.zones, endpoint)
        )
        return running(f"{subject}: Queued.")

    async def _site_outcome(self, site: Site, subject: str) -> Outcome:
        cluster, outcome = self._cluster, outcome_of(site, subject)
        if outcome.reason == CloudFailure.INVALID:
            advice = "Once that is put right, call infra_retryCluster."
            return replace(outcome, is_permanent=True).followed_by(advice)
        # Once the cluster is up, a site that is busy for a pool does not affect its readiness.
        is_up = cluster.status.phase is ClusterPhase.PROVISIONED
        if outcome.has_failed or not (outcome.has_passed or is_up):
            return outcome
        if (is_up and self._is_synced()) or await self._admits_as_asked(site):
            return passed()
        return PAUSED if cluster.paused else running(f"{subject}: Setting the firewall.")

    def _is_outgrown(self, site: Site) -> bool:
        """Whether its address is to go to a load balancer now. The backup comes first."""
        cluster, upgrade = self._cluster, self._cluster.open_upgrade
        is_ha = cluster.spec.availability_mode is AvailabilityMode.HA
        may_change = not (upgrade and cluster.founded_at) or bool(upgrade and upgrade.is_backed_up)
        return is_ha and site.endpoint is Endpoint.ADDRESS and may_change

    def _is_synced(self) -> bool:
        return self._cluster.sync_status.record_version == self._cluster.record_version

    async def _admits_as_asked(self, site: Site) -> bool:
        asked = set(self._cluster.spec.api_cidrs)
        admitted = set(site.firewall.api_sources if site.firewall else ())
        if others := admitted - asked:
            machines = await machines_of(self._store, self._cluster)
            sites = await sites_of(self._store, self._cluster)
            unrecorded = await unrecorded_in(self._store, self._cluster, sites, machines)
            others -= {f"{each.public_address}/32" for each in machines}
            others -= {f"{each.public_address}/32" for each in unrecorded}
        return asked <= admitted and not others


def _describe(cluster: Cluster, network: Network, host: str) -> None:
    spec = cluster.spec
    cluster.endpoint, spec.public_dns_host = f"https://{host}:{API_PORT}", host
    spec.block.show_network(network)
