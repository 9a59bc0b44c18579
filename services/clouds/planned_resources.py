"""What the reconcilers go on to create in a cloud for a record, named as `cloudResources` does.

Firewall rules, roles and other free parts whose number varies are left out.
"""

from collections.abc import Iterator, Sequence

from adapters.mongo.store import Store
from entities.base import now
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster
from entities.built_clusters.spec import AvailabilityMode
from entities.clouds.providers import provider_named
from entities.clouds.site import SITES, Place
from entities.machines.machine import MACHINES, MachineSpec
from entities.machines.outdated import Outdated, outdated_control_plane, outdated_workers
from entities.manifests.apply import PlannedCloudResource
from entities.node_pools.pool import NODE_POOLS, NodePool
from entities.records.conditions import Above, Not
from entities.records.record import Record
from services.machines.life_cycle import machines_of

_STAYING = {"markedForDeletion": False}


async def planned_resources(
    tx: Store, before: Record | None, after: Record
) -> list[PlannedCloudResource]:
    if isinstance(after, Cluster) and before is None:
        return list(_of_cluster(after))
    if isinstance(after, Cluster) and isinstance(before, Cluster):
        more = after.spec.availability_mode.machines - before.spec.availability_mode.machines
        machines = _machines(after.spec.control_plane, more, "Control plane")
        balancer = (each for each in _balancer(after.place()) if each.type != "address")
        added = [*balancer, *machines] if more else []
        return added + await _replacing_in_cluster(tx, before, after)
    if isinstance(after, NodePool):
        had = before.spec.min_count if isinstance(before, NodePool) else 0
        added = await _of_pool(tx, after) if after.spec.min_count > had else []
        if isinstance(before, NodePool):
            added += await _replacing_in_pool(tx, before, after)
        return added
    return []


async def _replacing_in_cluster(
    tx: Store, before: Cluster, after: Cluster
) -> list[PlannedCloudResource]:
    if after.upgrade == before.upgrade:
        return []
    machines = await machines_of(tx, after, _STAYING)
    old = outdated_control_plane(after, machines, now())
    found = _replacing(after.spec.control_plane, old, "the control plane")
    if after.spec.version != before.spec.version:
        for pool in await tx.records(NODE_POOLS, after.account_name).all(after.contents()):
            old = outdated_workers(after, pool, machines, after.spec.version)
            found += _replacing(pool.template, old, f"the pool {pool.metadata.name}")
    return found


async def _replacing_in_pool(
    tx: Store, before: NodePool, after: NodePool
) -> list[PlannedCloudResource]:
    if (after.template, after.sizes) == (before.template, before.sizes):
        return []
    cluster = await _cluster_of(tx, after)
    old = outdated_workers(cluster, after, await machines_of(tx, cluster, _STAYING), None)
    return _replacing(after.template, old, f"the pool {after.metadata.name}")


def _replacing(
    spec: MachineSpec, old: Sequence[Outdated], whose: str
) -> list[PlannedCloudResource]:
    return list(_machines(spec, len(old), f"Replacing machines of {whose}")) if old else []


async def _cluster_of(tx: Store, pool: NodePool) -> Cluster:
    cluster = await tx.records(MANAGED_CLUSTERS, pool.account_name).get({"_id": pool.cluster_id})
    assert cluster
    return cluster


def _of_cluster(cluster: Cluster) -> Iterator[PlannedCloudResource]:
    place, spec = cluster.place(), cluster.spec
    yield from _network(place, spec.zones)
    if spec.availability_mode is AvailabilityMode.HA:
        yield from _balancer(place)
    else:
        yield _planned(place, "address", 1, "The API server's public address")
    yield from _machines(spec.control_plane, spec.availability_mode.machines, "Control plane")


def _balancer(place: Place) -> Iterator[PlannedCloudResource]:
    for type_ in provider_named(place.provider).balancer_types:
        yield _planned(place, type_, 1, "The API server's load balancer")


async def _of_pool(tx: Store, pool: NodePool) -> list[PlannedCloudResource]:
    """The machines that it lacks for its `minCount`, and a network if it is the first there."""
    account, in_cluster = pool.account_name, {"clusterName": pool.cluster_name}
    running = in_cluster | {"poolName": pool.metadata.name, "markedForDeletion": False}
    count = pool.spec.min_count - len(
        await tx.records(MACHINES, account).documents(running, ["id"])
    )
    if count <= 0:
        return []
    network = _network_for(pool, await _in_use(tx, pool))
    return [*network, *_machines(pool.template, count, "Workers")]


async def _in_use(tx: Store, pool: NodePool) -> list[tuple[Place, Sequence[str]]]:
    """The places and zones where the pool's cluster has a network, or is about to get one."""
    account, cluster = pool.account_name, await _cluster_of(tx, pool)
    staying = cluster.contents() | _STAYING
    others = staying | {"_id": Not(pool.id), "spec.minCount": Above(0)}
    sites = await tx.records(SITES, account).all(staying)
    pools = await tx.records(NODE_POOLS, account).all(others)
    return [
        (cluster.place(), cluster.spec.zones),
        *((each.place, each.zones) for each in sites),
        *((each.place, [each.template.zone]) for each in pools),
    ]


def _network_for(
    pool: NodePool, in_use: Sequence[tuple[Place, Sequence[str]]]
) -> Iterator[PlannedCloudResource]:
    place, zone = pool.place, pool.template.zone
    if here := [zones for each, zones in in_use if each == place]:
        is_new_zone = not any(zone in zones for zones in here)
        if is_new_zone and provider_named(place.provider).has_zonal_subnets:
            yield _planned(place, "subnet", 1, f"In {zone}")
    else:
        yield from _network(place, [zone])


def _network(place: Place, zones: Sequence[str]) -> Iterator[PlannedCloudResource]:
    for type_ in provider_named(place.provider).network_types:
        yield _planned(place, type_, 1, "The cluster's network")
    if provider_named(place.provider).has_zonal_subnets:
        yield _planned(place, "subnet", len(zones), f"In {', '.join(zones)}")


def _machines(spec: MachineSpec, count: int, purpose: str) -> Iterator[PlannedCloudResource]:
    size = f"{spec.instance_type}, spot" if spec.spot else spec.instance_type
    yield _planned(spec.place, "instance", count, f"{purpose}: {size}")
    disk = provider_named(spec.place.provider).disk_resource_type
    yield _planned(spec.place, disk, count, f"{purpose}: {spec.disk_gib} GiB, {spec.disk_type}")


def _planned(place: Place, type_: str, count: int, description: str) -> PlannedCloudResource:
    region = "global" if type_ in provider_named(place.provider).global_types else place.region
    return PlannedCloudResource(
        provider=place.provider, region=region, type=type_, count=count, description=description
    )
