"""Turning a request for a pool into a record, with its place, zone and sizes checked."""

from collections.abc import Sequence

from entities.access.rules import Action, Caller
from entities.base import value_at
from entities.built_clusters.cluster import Cluster
from entities.clouds.blocks import PoolBlockIn
from entities.clouds.cloud import InstanceType, Region
from entities.clouds.providers import provider_named
from entities.clouds.site import Place
from entities.errors import BadInput, Violation, violations_under
from entities.machines.machine import MachineRole, MachineSpec
from entities.node_pools.inputs import NodePoolIn, NodePoolSpecIn
from entities.node_pools.pool import NodePool, NodePoolSpec
from services.clouds import catalogue
from services.clouds.sites import CloudSites, usable_secret
from services.records import records


async def design_pool(
    cloud_sites: CloudSites, caller: Caller, cluster: Cluster, wanted: NodePoolIn
) -> NodePool:
    """The paths of its violations start within the spec."""
    sent = wanted.spec
    BadInput.raise_for(
        [*sent.misplaced(), *sent.lacking(), *_lacking_in_another_cloud(sent, cluster)]
    )
    place = Place(
        provider=sent.cloud_provider,
        region=sent.region or cluster.place().region,
        secret_name=sent.secret_name or cluster.place().secret_name,
    )
    require_right_to_choose(caller, cluster, place, sent.image)
    secret = await usable_secret(cloud_sites.store, caller, place.secret_name)
    if secret.cloud_provider_name != place.provider:
        raise BadInput.at(
            "secretName", f"is a secret for {secret.cloud_provider_name}, not {place.provider}"
        )
    region = await catalogue.require_region(cloud_sites, caller.account, place, "region")
    offered = await catalogue.instance_types(cloud_sites, caller.account, place)
    block = sent.blocks[place.provider]
    with violations_under(place.provider):
        zone, sizes = zone_and_sizes(block, region, offered, cluster.spec.zones)
    template = catalogue.machine_spec(
        cloud_sites.clouds, MachineRole.WORKER, place, zone, sizes[0], wants_gpu=block.wants_gpu()
    )
    template.spot = block.is_spot()
    template.disk_gib = value_at(block.document(), block.DISK) or template.disk_gib
    if sent.image is not None:
        template.image = sent.image or None
        await require_image(cloud_sites, caller.account, template, sizes)
    elif _can_boot_its_image(cluster, place, sizes):
        template.image = cluster.spec.image
    spec = NodePoolSpec(
        cloud_provider=place.provider,
        secret_name=place.secret_name,
        region=place.region,
        min_count=sent.min_count,
        max_count=sent.max_count,
        image=sent.image or None,
    )
    setattr(spec, place.provider.value, block.planned(secret.block, template))
    pool = NodePool(
        **records.envelope(caller, wanted.display_name, wanted.metadata),
        cluster_name=cluster.metadata.name,
        cluster_id=cluster.id,
        spec=spec,
        place=place,
        template=template,
        sizes=[size.model_copy(update={"zones": [zone]}) for size in sizes],
    )
    wanted.apply_to(pool)
    return pool


def require_right_to_choose(
    caller: Caller, cluster: Cluster, place: Place, image: str | None
) -> None:
    """A grant reaches only its cluster's own secret and image. Whoever boots another of the cloud
    account's images can read it."""
    if place.secret_name != cluster.place().secret_name or (image and image != cluster.spec.image):
        caller.require(Action.USE_PROVIDER_SECRET)


def _lacking_in_another_cloud(sent: NodePoolSpecIn, cluster: Cluster) -> list[Violation]:
    if sent.cloud_provider == (home := cluster.place().provider):
        return []
    return [
        Violation(path, f"is required for a pool on {sent.cloud_provider} in a cluster on {home}")
        for path, value in (("secretName", sent.secret_name), ("region", sent.region))
        if not value
    ]


async def require_image(
    cloud_sites: CloudSites, account: str, template: MachineSpec, sizes: Sequence[InstanceType]
) -> None:
    if image := template.image:
        for architecture in sorted({size.architecture for size in sizes}):
            await catalogue.require_image(cloud_sites, account, template.place, image, architecture)


def zone_and_sizes(
    block: PoolBlockIn, region: Region, offered: Sequence[InstanceType], near: Sequence[str]
) -> tuple[str, list[InstanceType]]:
    zone, path = block.availability_zone.strip(), "availabilityZone"
    sizes, faults = block.sizes(offered, region.name)
    if zone and zone not in region.zones:
        choice = f"choose one of {', '.join(region.zones)}, or leave it blank"
        faults.append(Violation(path, f"{zone!r} is not a zone of {region.name}; {choice}"))
    BadInput.raise_for(faults)
    by_zone = {each: [size for size in sizes if each in size.zones] for each in region.zones}
    usable = [each for each in region.zones if by_zone[each]]
    if not usable or (zone and zone not in usable):
        remedy = f"choose one of {', '.join(usable)}, or leave it blank" if usable else None
        raise BadInput.at(
            path,
            f"{zone or region.name} does not offer such machines; {remedy or 'choose other ones'}",
        )
    zone = zone or max(usable, key=lambda each: (len(by_zone[each]), each in near))
    return zone, block.preferred(by_zone[zone])


def _can_boot_its_image(cluster: Cluster, place: Place, sizes: list[InstanceType]) -> bool:
    """An image belongs to an account and an architecture, and in some clouds to a region."""
    home, architecture = cluster.place(), cluster.spec.control_plane.architecture
    return (
        place.secret_name == home.secret_name
        and (provider_named(place.provider).has_global_images or place.region == home.region)
        and all(size.architecture == architecture for size in sizes)
    )
