"""The changes to a managed cluster that replace machines: version, size, image, disk and mode.

The paths of violations start within the spec.
"""

from entities.base import value_at
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.inputs import ClusterSpecIn
from entities.built_clusters.spec import AvailabilityMode, ManagedSpec
from entities.built_clusters.upgrade import ClusterUpgrade
from entities.clouds.providers import provider_named
from entities.errors import BadInput
from entities.machines.machine import Machine, MachinePhase, MachineRole
from entities.machines.outdated import control_plane_versions, version_of
from entities.versions.change import changed_version
from entities.versions.skew import MAX_KUBELET_LAG
from entities.versions.table import VersionTable
from entities.versions.version import parsed
from services.clouds import catalogue
from services.clouds.sites import CloudSites, secret_at
from services.machines.life_cycle import machines_of


async def plan_upgrade(
    cloud_sites: CloudSites, versions: VersionTable, cluster: Cluster, wanted: ClusterSpecIn
) -> None:
    """Changes this copy of the record, and begins an upgrade if its machines must follow."""
    before, spec = cluster.spec.model_copy(deep=True), cluster.spec
    machines = await machines_of(cloud_sites.store, cluster)
    version = _version(versions, cluster, machines, wanted.version)
    running = control_plane_versions(cluster, machines)[0]
    await _reshape(cloud_sites, cluster, wanted)
    if version != spec.version:
        cluster.first_version, spec.version = cluster.first_version or spec.version, version
    if spec != before:
        cluster.upgrade = ClusterUpgrade(from_version=running, to_version=version)
        # Consent was for the change that the caller knew of.
        cluster.may_destroy_volumes_on = []


def _version(
    versions: VersionTable, cluster: Cluster, machines: list[Machine], text: str | None
) -> str:
    begun = [version_of(cluster, each) for each in machines if _may_have_started(each)]
    try:
        version = changed_version(
            versions,
            cluster.spec.distribution,
            text,
            stored=cluster.spec.version,
            running=control_plane_versions(cluster, machines),
            begun=begun,
        )
    except ValueError as error:
        raise BadInput.at("version", str(error)) from None
    for machine in machines if version != cluster.spec.version else ():
        own = version_of(cluster, machine)
        if parsed(version).minor - parsed(own).minor > MAX_KUBELET_LAG:
            raise BadInput.at(
                "version",
                f"would leave the machine {machine.metadata.name}, which runs {own}, more than "
                f"{MAX_KUBELET_LAG} minor versions behind. Let the last upgrade finish first",
            )
    return version


def _may_have_started(machine: Machine) -> bool:
    """Whether it has its join secret, and so may be about to run an API server."""
    is_joining = machine.phase is MachinePhase.JOINING and not machine.marked_for_deletion
    return machine.is_control_plane and is_joining and machine.holds_secret


async def _reshape(cloud_sites: CloudSites, cluster: Cluster, wanted: ClusterSpecIn) -> None:
    spec, place, account = cluster.spec, cluster.place(), cluster.account_name
    old, block_in = spec.control_plane, provider_named(place.provider).cluster_in
    sent = value_at(wanted.document(), place.provider) or {}
    name = value_at(sent, block_in.SIZE) or old.instance_type
    disk, image = value_at(sent, block_in.DISK) or old.disk_gib, wanted.image or old.image
    mode = _mode(spec, wanted.availability_mode)
    is_same_size = (name, mode) == (old.instance_type, spec.availability_mode)
    if is_same_size and (disk, image) == (old.disk_gib, old.image):
        return
    path = f"{place.provider}.{block_in.SIZE}"
    size, zones = await catalogue.control_plane_size(cloud_sites, account, place, name, path)
    if lacking := [zone for zone in spec.zones if zone not in zones]:
        raise BadInput.at(path, f"{name} is not offered in {lacking[0]}, where the cluster runs")
    if image:
        await catalogue.require_image(cloud_sites, account, place, image, size.architecture)
    stored = spec.block.document()
    block = block_in.model_validate(stored)
    clouds, role = cloud_sites.clouds, MachineRole.CONTROL_PLANE
    new = catalogue.machine_spec(clouds, role, place, old.zone, size, block.wants_gpu())
    new.disk_gib, new.image = disk, image
    section, _, key = block_in.SIZE.partition(".")
    secret = await secret_at(cloud_sites.store, account, place)
    planned = block.planned(secret.block, new).document()[section] | {key: name}
    setattr(spec, place.provider.value, spec.block.model_validate(stored | {section: planned}))
    spec.control_plane, spec.image, spec.availability_mode = new, image, mode
    spec.zones = list(dict.fromkeys([*spec.zones, *zones]))[: mode.machines]


def _mode(spec: ManagedSpec, wanted: AvailabilityMode | None) -> AvailabilityMode:
    if wanted is None or wanted is spec.availability_mode:
        return spec.availability_mode
    if wanted is AvailabilityMode.DEV:
        raise BadInput.at("availabilityMode", "cannot go from HA to dev; create another cluster")
    if not (provider := provider_named(spec.cloud_provider)).can_balance_address:
        raise BadInput.at(
            "availabilityMode",
            f"cannot become HA on {provider.title}: the load balancer would have another address "
            "than the one in the cluster's certificates and kubeconfigs. Create another cluster",
        )
    return wanted
