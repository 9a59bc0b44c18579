"""What the reconcilers go on to create in a cloud for a record, named as `cloudResources` does.

Firewall rules, roles and other free parts whose number varies are left out.
"""

from collections.abc import Iterator, Sequence

from adapters.mongo.store import Store
from entities.apply import PlannedCloudResource
from entities.machine import MACHINES, MachineSpec
from entities.managed_cluster import MANAGED_CLUSTERS, Cluster
from entities.managed_cluster_spec import AvailabilityMode
from entities.node_pool import NODE_POOLS, NodePool
from entities.provider_secret import CloudProvider
from entities.record import Record
from entities.site import Place

_AWS, _GCP = CloudProvider.AWS, CloudProvider.GCP
_NETWORK = {_AWS: ("vpc", "internet-gateway", "route-table"), _GCP: ("network", "subnet")}
_BALANCER = {
    _AWS: ("load-balancer", "target-group"),
    _GCP: ("address", "health-check", "backend-service", "forwarding-rule"),
}


async def planned_resources(
    tx: Store, before: Record | None, after: Record
) -> list[PlannedCloudResource]:
    if isinstance(after, Cluster) and before is None:
        return list(_of_cluster(after))
    if isinstance(after, NodePool):
        had = before.spec.min_count if isinstance(before, NodePool) else 0
        return await _of_pool(tx, after) if after.spec.min_count > had else []
    return []


def _of_cluster(cluster: Cluster) -> Iterator[PlannedCloudResource]:
    place, spec = cluster.place(), cluster.spec
    yield from _network(place, spec.zones)
    if spec.availability_mode is AvailabilityMode.HA:
        for type_ in _BALANCER[place.provider]:
            yield _planned(place, type_, 1, "The API server's load balancer")
    else:
        yield _planned(place, "address", 1, "The API server's public address")
    yield from _machines(spec.control_plane, spec.availability_mode.machines, "Control plane")


async def _of_pool(tx: Store, pool: NodePool) -> list[PlannedCloudResource]:
    """The machines that it lacks for its `minCount`, and a network if it is the first there."""
    account, in_cluster = pool.account_name, {"clusterName": pool.cluster_name}
    running = in_cluster | {"poolName": pool.metadata.name, "markedForDeletion": False}
    count = pool.spec.min_count - len(
        await tx.records(MACHINES, account).documents(running, ["id"])
    )
    if count <= 0:
        return []
    cluster = await tx.records(MANAGED_CLUSTERS, account).get({"_id": pool.cluster_id})
    assert cluster
    here = {f"place.{key}": value for key, value in pool.place.document().items()}
    others = {"_id": {"$ne": pool.id}, "spec.minCount": {"$gt": 0}}
    neighbours = await tx.records(NODE_POOLS, account).all(in_cluster | here | others)
    zones = [each.template.zone for each in neighbours]
    zones += cluster.spec.zones if cluster.place() == pool.place else []
    zones += [pool.template.zone] if count < pool.spec.min_count else []
    planned = [] if zones else list(_network(pool.place, [pool.template.zone]))
    if zones and pool.place.provider is _AWS and pool.template.zone not in zones:
        planned.append(_planned(pool.place, "subnet", 1, f"In {pool.template.zone}"))
    return [*planned, *_machines(pool.template, count, "Workers")]


def _network(place: Place, zones: Sequence[str]) -> Iterator[PlannedCloudResource]:
    for type_ in _NETWORK[place.provider]:
        yield _planned(place, type_, 1, "The cluster's network")
    if place.provider is _AWS:
        yield _planned(place, "subnet", len(zones), f"In {', '.join(zones)}")


def _machines(spec: MachineSpec, count: int, purpose: str) -> Iterator[PlannedCloudResource]:
    size = f"{spec.instance_type}, spot" if spec.spot else spec.instance_type
    yield _planned(spec.place, "instance", count, f"{purpose}: {size}")
    disk = "volume" if spec.place.provider is _AWS else "disk"
    yield _planned(spec.place, disk, count, f"{purpose}: {spec.disk_gib} GiB, {spec.disk_type}")


def _planned(place: Place, type_: str, count: int, description: str) -> PlannedCloudResource:
    region = "global" if type_ == "network" else place.region
    return PlannedCloudResource(
        provider=place.provider, region=region, type=type_, count=count, description=description
    )
