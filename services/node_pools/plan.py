"""Turning a request for a pool into a record, with its place, zone and sizes checked."""

from collections.abc import Sequence

from adapters.gcp.families import boot_disk_type
from entities.access.rules import Caller
from entities.built_clusters.cluster import Cluster
from entities.clouds.catalogue import in_spot_range, shortlist
from entities.clouds.cloud import InstanceType, Region
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProvider, CloudProviderSecret
from entities.clouds.site import Place
from entities.errors import BadInput, Violation
from entities.machines.machine import MachineRole, MachineSpec
from entities.managed_clusters.clouds import DISK_GIB, GPU_DISK_GIB, SecretRef
from entities.node_pools.clouds import (
    AWSNodePoolConfig,
    AWSPoolType,
    GCPNodePoolConfig,
    GCPPoolType,
)
from entities.node_pools.inputs import NodePoolIn, NodePoolSpecIn
from entities.node_pools.pool import NodePool, NodePoolSpec
from entities.records.kind import NAME
from services.backend import Backend
from services.clouds import catalogue
from services.records import records


async def design_pool(
    backend: Backend, caller: Caller, cluster: Cluster, wanted: NodePoolIn
) -> NodePool:
    """The paths of its violations start within the spec."""
    sent = wanted.spec
    if faults := [*sent.misplaced(), *sent.lacking(), *_lacking_abroad(sent, cluster)]:
        raise BadInput(faults)
    place = Place(
        provider=sent.cloud_provider,
        region=sent.region or cluster.place().region,
        secret_name=sent.secret_name or cluster.place().secret_name,
    )
    secret = await records.load(backend.store, caller, PROVIDER_SECRETS, {NAME: place.secret_name})
    if secret.cloud_provider_name != place.provider:
        raise BadInput.at(
            "secretName", f"is a secret for {secret.cloud_provider_name}, not {place.provider}"
        )
    region = await catalogue.require_region(backend, caller.account, place, "region")
    offered = await catalogue.instance_types(backend, caller.account, place)
    zone, sizes = _zone_and_sizes(sent, region, offered, cluster.spec.zones)
    template = _template(sent, cluster, place, zone, sizes)
    pool = NodePool(
        account_name=caller.account,
        display_name=wanted.display_name,
        created_by=caller.author,
        metadata=wanted.metadata.metadata(),
        cluster_name=cluster.metadata.name,
        cluster_id=cluster.id,
        spec=_spec(sent, secret, template),
        place=place,
        template=template,
        sizes=[size.model_copy(update={"zones": [zone]}) for size in sizes],
    )
    wanted.apply_to(pool)
    return pool


def _lacking_abroad(sent: NodePoolSpecIn, cluster: Cluster) -> list[Violation]:
    if sent.cloud_provider == (home := cluster.place().provider):
        return []
    return [
        Violation(path, f"is required for a pool on {sent.cloud_provider} in a cluster on {home}")
        for path, value in (("secretName", sent.secret_name), ("region", sent.region))
        if not value
    ]


def _zone_and_sizes(
    sent: NodePoolSpecIn, region: Region, offered: Sequence[InstanceType], near: Sequence[str]
) -> tuple[str, list[InstanceType]]:
    block = sent.aws or sent.gcp
    assert block
    zone, path = block.availability_zone.strip(), f"{sent.cloud_provider}.availabilityZone"
    faults: list[Violation] = []
    sizes = _sizes(sent, region, offered, faults)
    try:
        if zone:
            catalogue.require_zone(region, zone, path)
    except BadInput as error:
        faults += error.violations
    if faults:
        raise BadInput(faults)
    by_zone = {each: [size for size in sizes if each in size.zones] for each in region.zones}
    usable = [each for each in region.zones if by_zone[each]]
    if not usable or (zone and zone not in usable):
        remedy = f"choose one of {', '.join(usable)}, or leave it blank" if usable else None
        raise BadInput.at(
            path,
            f"{zone or region.name} does not offer such machines; {remedy or 'choose other ones'}",
        )
    zone = zone or max(usable, key=lambda each: (len(by_zone[each]), each in near))
    by_range = sent.aws and sent.aws.spot_pool and sent.aws.spot_pool.cpu_node
    return zone, shortlist(by_zone[zone]) if by_range else by_zone[zone]


def _sizes(
    sent: NodePoolSpecIn, region: Region, offered: Sequence[InstanceType], faults: list[Violation]
) -> list[InstanceType]:
    """What the request allows in any zone. Whatever is wrong with it is added to `faults`."""
    spot = sent.aws.spot_pool if sent.aws else None
    if spot and spot.cpu_node:
        matching = [size for size in offered if in_spot_range(size, spot.cpu_node)]
        if not matching:
            advice = "widen the ranges; infra_listInstanceTypes lists the sizes"
            fault = f"matches no amd64 spot type of {region.name} with 1 GiB or more; {advice}"
            faults.append(Violation("aws.spotPool.cpuNode", fault))
        return matching
    sizes = {}
    for path, name in _named_types(sent).items():
        try:
            size = sizes[name] = catalogue.type_named(offered, region.name, name, path)
        except BadInput as error:
            faults += error.violations
            continue
        if _is_spot(sent) and not size.supports_spot:
            faults.append(Violation(path, f"{name} cannot run as a spot machine; choose another"))
        elif spot and not size.gpus:
            faults.append(Violation(path, f"{name} has no NVIDIA GPU; use cpuNode for such sizes"))
    return list(sizes.values())


def _named_types(sent: NodePoolSpecIn) -> dict[str, str]:
    """By the path of each."""
    if sent.gcp:
        return {"gcp.machineType": sent.gcp.machine_type}
    assert sent.aws
    if sent.aws.ec2_pool:
        return {"aws.ec2Pool.instanceType": sent.aws.ec2_pool.instance_type}
    assert sent.aws.spot_pool
    assert sent.aws.spot_pool.gpu_node
    names = enumerate(sent.aws.spot_pool.gpu_node.instance_types)
    return {f"aws.spotPool.gpuNode.instanceTypes.{index}": name for index, name in names}


def _is_spot(sent: NodePoolSpecIn) -> bool:
    block = sent.aws or sent.gcp
    return bool(block and block.pool_type in (AWSPoolType.SPOT, GCPPoolType.SPOT))


def _template(
    sent: NodePoolSpecIn, cluster: Cluster, place: Place, zone: str, sizes: list[InstanceType]
) -> MachineSpec:
    declined = sent.aws and sent.aws.ec2_pool and not sent.aws.nvidia_gpu_enabled
    gpu = bool(sizes[0].gpus and not declined)
    return MachineSpec(
        role=MachineRole.WORKER,
        place=place,
        zone=zone,
        instance_type=sizes[0].name,
        architecture=sizes[0].architecture,
        spot=_is_spot(sent),
        gpu=gpu,
        disk_gib=GPU_DISK_GIB if gpu else DISK_GIB,
        disk_type="gp3" if sent.aws else boot_disk_type(sizes[0].name, "pd-ssd"),
        image=cluster.spec.image if _can_boot_its_image(cluster, place, sizes) else None,
    )


def _can_boot_its_image(cluster: Cluster, place: Place, sizes: list[InstanceType]) -> bool:
    """An image belongs to an account and an architecture, and on AWS to a region."""
    home, architecture = cluster.place(), cluster.spec.control_plane.architecture
    return (
        place.secret_name == home.secret_name
        and (place.provider is CloudProvider.GCP or place.region == home.region)
        and all(size.architecture == architecture for size in sizes)
    )


def _spec(sent: NodePoolSpecIn, secret: CloudProviderSecret, machine: MachineSpec) -> NodePoolSpec:
    place = machine.place
    spec = NodePoolSpec(
        cloud_provider=place.provider,
        secret_name=place.secret_name,
        region=place.region,
        min_count=sent.min_count,
        max_count=sent.max_count,
    )
    where = {"region": place.region, "availabilityZone": machine.zone}
    if sent.aws and secret.aws:
        disk = {"rootVolumeSize": machine.disk_gib, "rootVolumeType": machine.disk_type}
        spec.aws = AWSNodePoolConfig.model_validate(sent.aws.document() | where | disk)
        spec.aws.iam_instance_profile_role = secret.aws.cf_param_instance_profile_name
    elif sent.gcp and secret.gcp:
        spec.gcp = GCPNodePoolConfig.model_validate(
            sent.gcp.document()
            | where
            | {"bootVolumeSize": machine.disk_gib, "bootVolumeType": machine.disk_type}
            | {"credentials": SecretRef(name=place.secret_name)}
            | {"gcpProjectID": secret.gcp.project_id}
        )
    return spec
