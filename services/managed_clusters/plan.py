"""Turns a request for a cluster into its full spec, checked against what the cloud offers."""

from entities.access.rules import Caller
from entities.built_clusters.distribution import Distribution, check_version, default_version
from entities.built_clusters.inputs import ClusterIn, ClusterSpecIn
from entities.built_clusters.network import ANYWHERE, DNS_DOMAIN, POD_CIDR, SERVICE_CIDR, overlap
from entities.built_clusters.spec import AvailabilityMode, ManagedSpec
from entities.clouds.cloud import CloudError, CloudFailure, InstanceType
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProvider, CloudProviderSecret
from entities.clouds.site import Place, site_name
from entities.errors import BadInput, Unavailable, Violation
from entities.machines.machine import MachineRole, MachineSpec
from entities.managed_clusters.clouds import (
    AWS_INSTANCE_TYPE,
    DISK_GIB,
    GCP_MACHINE_TYPE,
    GPU_DISK_GIB,
    AWSClusterConfig,
    AWSK3sMastersConfig,
    GCPClusterConfig,
    GCPMasterNodesConfig,
)
from entities.records.kind import NAME
from services.backend import Backend
from services.clouds.catalogue import fits_control_plane, require_region, require_type
from services.clouds.sites import cloud_site

SPEC = "cluster.spec"
_DISK_TYPES = {CloudProvider.AWS: "gp3", CloudProvider.GCP: "pd-ssd"}
_SECRET_PATHS = {
    CloudProvider.AWS: f"{SPEC}.aws.credentials.secretRef.name",
    CloudProvider.GCP: f"{SPEC}.gcp.credentialsRef.name",
}
_TYPE_PATHS = {
    CloudProvider.AWS: f"{SPEC}.aws.k3sMasters.instanceType",
    CloudProvider.GCP: f"{SPEC}.gcp.masterNodes.machineType",
}


async def plan_cluster(backend: Backend, caller: Caller, cluster: ClusterIn) -> ManagedSpec:
    wanted, account = cluster.spec, caller.account
    faults = [*BadInput(_faults(wanted)).under(SPEC).violations, *cluster.past_expiry(None)]
    if faults:
        raise BadInput(faults)
    place, type_name = _place_and_type(wanted)
    secret = await _secret(backend, account, place)
    region = await require_region(backend, account, place, f"{SPEC}.{place.provider}.region")
    size = await require_type(backend, account, place, type_name, _TYPE_PATHS[place.provider])
    zones = [zone for zone in region.zones if zone in size.zones]
    _require_fit(size, zones, place)
    if wanted.image:
        await _require_image(backend, account, place, wanted.image, size.architecture)
    machine = _machine(wanted, place, zones[0], size)
    mode = wanted.availability_mode or AvailabilityMode.DEV
    distribution = wanted.distribution or Distribution.K3S
    service_cidr, dns_domain = wanted.service_cidr or SERVICE_CIDR, wanted.dns_domain or DNS_DOMAIN
    return ManagedSpec(
        account_name=account,
        cloud_provider=place.provider,
        availability_mode=mode,
        aws=_aws(wanted, secret, machine),
        gcp=_gcp(wanted, secret, machine),
        distribution=distribution,
        version=_version(wanted),
        pod_cidr=wanted.pod_cidr or POD_CIDR,
        service_cidr=service_cidr,
        cluster_service_cidr=service_cidr,
        dns_domain=dns_domain,
        cluster_internal_dns_host=dns_domain,
        image=wanted.image,
        registry_mirrors=wanted.registry_mirrors or [],
        api_cidrs=[ANYWHERE],
        region=place.region,
        zones=zones[: mode.machines],
        control_plane=machine,
    )


def _faults(wanted: ClusterSpecIn) -> list[Violation]:
    faults = [
        *wanted.foreign_block(),
        *overlap(wanted.pod_cidr or POD_CIDR, wanted.service_cidr or SERVICE_CIDR),
    ]
    if getattr(wanted, wanted.cloud_provider) is None:
        faults.append(Violation(wanted.cloud_provider.value, "is required to create a cluster"))
    faults += wanted.repeated_registries()
    try:
        _version(wanted)
    except ValueError as error:
        faults.append(Violation("version", str(error)))
    return faults


def _version(wanted: ClusterSpecIn) -> str:
    distribution = wanted.distribution or Distribution.K3S
    return check_version(distribution, wanted.version or default_version(distribution))


def _place_and_type(wanted: ClusterSpecIn) -> tuple[Place, str]:
    if aws := wanted.aws:
        region, secret = aws.region, aws.credentials.secret_ref
        size = aws.k3s_masters.instance_type if aws.k3s_masters else AWS_INSTANCE_TYPE
    else:
        assert wanted.gcp
        region, secret, masters = (
            wanted.gcp.region,
            wanted.gcp.credentials_ref,
            wanted.gcp.master_nodes,
        )
        size = masters.machine_type if masters else GCP_MACHINE_TYPE
    return Place(provider=wanted.cloud_provider, region=region, secret_name=secret.name), size


async def _secret(backend: Backend, account: str, place: Place) -> CloudProviderSecret:
    secret = await backend.store.records(PROVIDER_SECRETS, account).get({NAME: place.secret_name})
    if secret is None or secret.cloud_provider_name is not place.provider:
        raise BadInput.at(
            _SECRET_PATHS[place.provider],
            f"there is no provider secret {place.secret_name!r} for {place.provider}; "
            "create it with infra_createProviderSecret",
        )
    return secret


def _require_fit(size: InstanceType, zones: list[str], place: Place) -> None:
    advice = "infra_listInstanceTypes lists the types that fit a control plane"
    if not fits_control_plane(size):
        raise BadInput.at(_TYPE_PATHS[place.provider], f"{size.name} is too small; {advice}")
    if not zones:
        raise BadInput.at(
            _TYPE_PATHS[place.provider], f"no usable zone of {place.region} offers it; {advice}"
        )


async def _require_image(
    backend: Backend, account: str, place: Place, image: str, architecture: str
) -> None:
    try:
        site = await cloud_site(backend, account, place)
        question = ("image", site_name(place), image, architecture)
        await backend.store.outside(question, lambda: site.image(image, architecture))
    except CloudError as error:
        if error.failure is CloudFailure.INVALID:
            raise BadInput.at(f"{SPEC}.image", str(error)) from None
        raise Unavailable(f"The image could not be checked: {error}") from None


def _machine(wanted: ClusterSpecIn, place: Place, zone: str, size: InstanceType) -> MachineSpec:
    masters = wanted.aws.k3s_masters if wanted.aws else None
    gpu = bool(masters and masters.nvidia_gpu_enabled and size.gpus)
    return MachineSpec(
        role=MachineRole.CONTROL_PLANE,
        place=place,
        zone=zone,
        instance_type=size.name,
        architecture=size.architecture,
        gpu=gpu,
        disk_gib=GPU_DISK_GIB if gpu else DISK_GIB,
        disk_type=_DISK_TYPES[place.provider],
        image=wanted.image,
    )


def _aws(
    wanted: ClusterSpecIn, secret: CloudProviderSecret, machine: MachineSpec
) -> AWSClusterConfig | None:
    if not (wanted.aws and secret.aws):
        return None
    asked = wanted.aws.k3s_masters
    masters = AWSK3sMastersConfig(
        instance_type=machine.instance_type,
        nvidia_gpu_enabled=bool(asked and asked.nvidia_gpu_enabled),
        iam_instance_profile_role=secret.aws.cf_param_instance_profile_name,
        root_volume_size=machine.disk_gib,
        root_volume_type=machine.disk_type,
    )
    return AWSClusterConfig(
        credentials=wanted.aws.credentials, region=wanted.aws.region, k3s_masters=masters
    )


def _gcp(
    wanted: ClusterSpecIn, secret: CloudProviderSecret, machine: MachineSpec
) -> GCPClusterConfig | None:
    if not (wanted.gcp and secret.gcp):
        return None
    masters = GCPMasterNodesConfig(
        machine_type=machine.instance_type,
        root_volume_size=machine.disk_gib,
        root_volume_type=machine.disk_type,
    )
    return GCPClusterConfig(
        credentials_ref=wanted.gcp.credentials_ref,
        region=wanted.gcp.region,
        gcp_project_id=secret.gcp.project_id,
        master_nodes=masters,
    )
