"""The resources that clusters own in a region: those marked as theirs, and their dependants."""

from collections.abc import Iterator
from dataclasses import dataclass

from adapters.gcp import references as kinds
from adapters.gcp.references import Reference, path_of
from adapters.gcp.region import RegionApi, together
from adapters.gcp.resources.ownership import label_filter, read_mark
from entities.base import Document
from entities.clouds.cloud import CloudResource, Owner

# Each comes after those that it can depend on.
_COLLECTIONS = (
    kinds.NETWORKS,
    kinds.SUBNETWORKS,
    kinds.ADDRESSES,
    kinds.HEALTH_CHECKS,
    kinds.DISKS,
    kinds.INSTANCES,
    kinds.FIREWALLS,
    kinds.ROUTES,
    kinds.INSTANCE_GROUPS,
    kinds.TARGET_POOLS,
    kinds.BACKEND_SERVICES,
    kinds.FORWARDING_RULES,
)


@dataclass(frozen=True)
class Inventory:
    owned: dict[Reference, Owner]
    seen: set[Reference]
    """Also those of other owners."""


async def take_inventory(api: RegionApi, installation_id: str, cluster_id: str | None) -> Inventory:
    if not await api.zones():
        return Inventory({}, set())
    filters = dict.fromkeys((kinds.INSTANCES, kinds.DISKS), label_filter(installation_id))
    listings = await together(*(api.listing(kind, filters.get(kind)) for kind in _COLLECTIONS))
    listed = {target: resource for listing in listings for target, resource in listing.items()}
    owners: dict[str, Owner] = {}
    for target, resource in listed.items():
        if mark := read_mark(resource):
            if mark.region == api.region and mark.belongs_to(installation_id, cluster_id):
                owners[target.path] = mark.owner
            continue
        hosts = {owners.get(path_of(link)) for link in _dependencies(target, resource)}
        # One that also serves anything else is not the cluster's.
        if len(hosts) == 1 and (host := hosts.pop()):
            owners[target.path] = host
    owned = {target: owners[target.path] for target in listed if target.path in owners}
    return Inventory(owned, set(listed))


def as_resource(
    api: RegionApi, target: Reference, owner: Owner, blocked_by: str | None = None
) -> CloudResource:
    region = "global" if target.place == "global" else api.region
    return owner.resource("gcp", region, target.collection.noun, target.name, blocked_by)


def _dependencies(target: Reference, resource: Document) -> Iterator[str]:
    """For the kinds that a cloud controller makes from inside a cluster, and that hold no data."""
    match target.collection:
        case kinds.ROUTES if not _is_googles_route(resource):
            yield resource["network"]
        case kinds.FIREWALLS | kinds.INSTANCE_GROUPS:
            yield resource.get("network", "")
        case kinds.TARGET_POOLS:
            yield from resource.get("instances", [])
        case kinds.BACKEND_SERVICES | kinds.FORWARDING_RULES if "network" in resource:
            yield resource["network"]
        case kinds.BACKEND_SERVICES:
            yield from (backend.get("group", "") for backend in resource.get("backends", []))
        case kinds.FORWARDING_RULES:
            yield resource.get("backendService") or resource.get("target", "")


def _is_googles_route(route: Document) -> bool:
    """These go with their network, subnet or peering."""
    return route["name"].startswith("default-route-") or bool(
        route.keys() & {"nextHopNetwork", "nextHopPeering"}
    )
