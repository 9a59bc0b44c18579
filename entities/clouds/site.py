"""A site: one cluster's network in one cloud account and region, and the machines seen there."""

from collections.abc import Iterable
from datetime import datetime
from ipaddress import IPv4Network

from pydantic import Field

from entities.base import Model
from entities.clouds.cloud import CloudResource, Endpoint, Firewall, Instance, Network
from entities.clouds.providers import CloudProvider
from entities.errors import LimitExceeded
from entities.records.kind import NAME, Kind
from entities.records.status import ReconciledRecord
from entities.records.visibility import InCluster

_PRIVATE_RANGES = ("10.0.0.0/8", "172.16.0.0/12")


class Place(Model):
    """Where in the clouds something runs."""

    provider: CloudProvider
    """The cloud."""
    region: str
    """The region."""
    secret_name: str
    """The provider secret that signs in there."""


class Site(ReconciledRecord):
    cluster_name: str
    cluster_id: str
    place: Place
    cidr: str
    zones: list[str]
    endpoint: Endpoint
    is_changing_endpoint: bool = False
    """True from when an address is to become a load balancer's until it has."""
    network: Network | None = None
    routed: list[str] = Field(default_factory=list)
    """The machines that the stable endpoint leads to."""
    instances: list[Instance] = Field(default_factory=list)
    observed_at: datetime | None = None
    """When the listing that gave `instances` began."""
    unrecorded: list[str] = Field(default_factory=list)
    """The instances that the timeline has reported as having no machine record."""
    resources: list[CloudResource] = Field(default_factory=list)
    firewall: Firewall | None = None
    """The rules that are in force."""
    cloud_account: str | None = None
    """The AWS account or Google Cloud project that the secret first resolved to."""
    secret_version: int | None = None
    """The latest version of the secret that is known to resolve to that account."""
    shares: Place | None = None
    """Another site's place, if that is the same cloud account and region. A cloud cannot tell the
    two apart, so the other site keeps the network and the instances for both."""
    built_at: datetime | None = None
    """When the cloud was last asked to create any part of the network."""

    def remains(self) -> list[str]:
        """A description of each remaining resource, those whose deletion is blocked first."""
        return [
            f"{each.type} {each.id}" + (f" ({each.blocked_by})" if each.blocked_by else "")
            for each in sorted(self.resources, key=lambda each: not each.blocked_by)
        ]

    def instance(self, name: str) -> Instance | None:
        return next((each for each in self.instances if each.name == name), None)


def site_at(sites: Iterable[Site], place: Place) -> Site | None:
    """The one of a cluster's sites that keeps the machines of a place."""
    by_name = {site_name(each.place): each for each in sites}
    site = by_name.get(site_name(place))
    return by_name.get(site_name(site.shares)) if site and site.shares else site


def site_name(place: Place) -> str:
    return f"{place.provider}.{place.region}.{place.secret_name}"


def free_cidr(taken: Iterable[str]) -> str:
    """The lowest private /16 that overlaps none of these ranges."""
    networks = [IPv4Network(each) for each in taken]
    for private in _PRIVATE_RANGES:
        for candidate in IPv4Network(private).subnets(new_prefix=16):
            if not any(map(candidate.overlaps, networks)):
                return str(candidate)
    raise LimitExceeded(
        f"The cluster's pod, service and machine ranges leave no /16 of "
        f"{' or '.join(_PRIVATE_RANGES)} for another network. Use fewer regions or smaller ranges."
    )


SITES = Kind(
    Site,
    "site",
    "sites",
    key=("clusterName", NAME),
    orders={},
    lookups=(("place.secretName",),),
    visibility=InCluster(),
)
