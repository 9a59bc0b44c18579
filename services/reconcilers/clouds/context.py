"""A site with the records around it, as one run of its reconciler sees them."""

from dataclasses import dataclass

from adapters.cloud import CloudSite
from entities.built_clusters.cluster import Cluster
from entities.clouds.cloud import Owner
from entities.clouds.site import Site
from entities.machines.machine import Machine
from services.clouds.sites import CloudSites
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps


@dataclass(frozen=True)
class SiteContext:
    cloud_sites: CloudSites
    job: Job[Site]
    steps: Steps
    cluster: Cluster
    sites: list[Site]
    all_machines: list[Machine]

    @property
    def site(self) -> Site:
        return self.job.record

    @property
    def owner(self) -> Owner:
        return self.cluster.owner(self.cloud_sites.clouds.installation_id)

    @property
    def is_home(self) -> bool:
        return self.site.place == self.cluster.place()

    @property
    def machines(self) -> list[Machine]:
        """Its own, and those of the sites that share it."""
        sharing = [each.place for each in self.sites if each.shares == self.site.place]
        places = [self.site.place, *sharing]
        return [each for each in self.all_machines if each.spec.place in places]

    async def cloud(self) -> CloudSite:
        site = self.site
        return await self.cloud_sites.open_pinned(site.account_name, site.place, [site])
