"""The builder of managed clusters, which checks a request against the cloud's catalogue."""

from adapters.mongo.store import Store
from entities.access.quotas import Resource
from entities.access.rules import Caller
from entities.base import value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.inputs import ClusterIn, ClusterSpecIn
from entities.built_clusters.network import DNS_DOMAIN, POD_CIDR, SERVICE_CIDR, overlap
from entities.built_clusters.spec import AvailabilityMode, ManagedSpec
from entities.clouds.cloud import (
    ANYWHERE,
)
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clouds.site import Place
from entities.errors import BadInput, Violation, violations_under
from entities.machines.machine import MachineRole
from entities.records.kind import NAME
from entities.versions.table import VersionTable
from services.access.quotas import nodes_of, require_room
from services.backend import Backend
from services.built_clusters.builder import SPEC, ClusterBuilder, new_record, refuse_faults
from services.clouds.catalogue import control_plane_size, machine_spec, require_image
from services.clouds.sites import hold_secret
from services.managed_clusters.changes import plan_upgrade


class _CloudBuilder:
    kind = MANAGED_CLUSTERS

    def with_defaults(self, versions: VersionTable, wanted: ClusterIn) -> ClusterIn:
        filled = wanted.model_copy(deep=True)
        spec = filled.spec
        spec.availability_mode = spec.availability_mode or AvailabilityMode.DEV
        spec.distribution = spec.distribution or Distribution.K3S
        # Without k3s's suffix, so that it still fits if a plugin picks the other distribution.
        release = versions.default.version_for(spec.distribution).partition("+")[0]
        spec.version = spec.version or release
        spec.pod_cidr = spec.pod_cidr or POD_CIDR
        spec.service_cidr = spec.service_cidr or SERVICE_CIDR
        spec.dns_domain = spec.dns_domain or DNS_DOMAIN
        spec.registry_mirrors = spec.registry_mirrors or []
        spec.api_cidrs = spec.api_cidrs or [ANYWHERE]
        for name, block in spec.blocks.items():
            setattr(spec, name, block.model_validate(block.DEFAULTS | block.document()))
        return filled

    def as_input(self, cluster: Cluster) -> ClusterIn:
        return ClusterIn.model_validate(cluster.document())

    async def new(self, backend: Backend, caller: Caller, wanted: ClusterIn) -> Cluster:
        # An admission plugin may have removed a default.
        spec = await _plan(backend, caller.account, self.with_defaults(backend.versions, wanted))
        return new_record(Cluster, backend.keys, caller, wanted, spec)

    async def changed(
        self, backend: Backend, caller: Caller, before: Cluster, wanted: ClusterIn
    ) -> Cluster:
        in_spec = [*wanted.spec.foreign_block(), *wanted.spec.fixed_changes(before.spec)]
        after = before.model_copy(deep=True)
        try:
            await plan_upgrade(backend.cloud_sites, backend.versions, after, wanted.spec)
        except BadInput as error:
            in_spec += error.violations
        refuse_faults(in_spec, wanted.past_expiry(before.expires_at))
        if more := nodes_of(after) - nodes_of(before):
            await backend.store.transaction(
                lambda tx: require_room(backend.quotas, tx, caller, Resource.NODES, more)
            )
        wanted.apply_to(after)
        return after

    async def hold(self, backend: Backend, tx: Store, caller: Caller, cluster: Cluster) -> None:
        await hold_secret(tx, caller, cluster.place().secret_name)


CLOUD_BUILDER: ClusterBuilder[Cluster] = _CloudBuilder()


async def _plan(backend: Backend, account: str, cluster: ClusterIn) -> ManagedSpec:
    """From a request that has its defaults."""
    wanted = cluster.spec
    refuse_faults(_faults(backend.versions, wanted), cluster.past_expiry(None))
    provider = wanted.cloud_provider
    block, path = wanted.blocks[provider], f"{SPEC}.{provider}"
    sent = block.document()
    place = Place(
        provider=provider, region=sent["region"], secret_name=value_at(sent, block.SECRET)
    )
    secret = await backend.store.records(PROVIDER_SECRETS, account).get({NAME: place.secret_name})
    if secret is None or secret.cloud_provider_name is not provider:
        raise BadInput.at(
            f"{path}.{block.SECRET}",
            f"there is no provider secret {place.secret_name!r} for {provider}; "
            "create it with infra_createProviderSecret",
        )
    sites, name = backend.cloud_sites, value_at(sent, block.SIZE)
    with violations_under(SPEC):
        size, zones = await control_plane_size(
            sites, account, place, name, f"{provider}.{block.SIZE}"
        )
        if wanted.image:
            await require_image(sites, account, place, wanted.image, size.architecture)
    clouds, role = backend.cloud_sites.clouds, MachineRole.CONTROL_PLANE
    machine = machine_spec(clouds, role, place, zones[0], size, wants_gpu=block.wants_gpu())
    machine.image, machine.disk_gib = wanted.image, value_at(sent, block.DISK) or machine.disk_gib
    derived = {
        provider.value: block.planned(secret.block, machine),
        "accountName": account,
        "version": _version(backend.versions, wanted),
        "clusterServiceCIDR": wanted.service_cidr,
        "clusterInternalDnsHost": wanted.dns_domain,
        "region": place.region,
        "zones": zones[: (wanted.availability_mode or AvailabilityMode.DEV).machines],
        "controlPlane": machine,
    }
    asked = wanted.model_dump(exclude_none=True, exclude={"cloudflare_enabled"})
    return ManagedSpec.model_validate(asked | derived)


def _faults(versions: VersionTable, wanted: ClusterSpecIn) -> list[Violation]:
    faults = [
        *wanted.foreign_block(),
        *overlap(wanted.pod_cidr or POD_CIDR, wanted.service_cidr or SERVICE_CIDR),
    ]
    if getattr(wanted, wanted.cloud_provider) is None:
        faults.append(Violation(wanted.cloud_provider.value, "is required to create a cluster"))
    faults += wanted.repeated_registries()
    try:
        _version(versions, wanted)
    except ValueError as error:
        faults.append(Violation("version", str(error)))
    return faults


def _version(versions: VersionTable, wanted: ClusterSpecIn) -> str:
    return versions.resolve(wanted.distribution or Distribution.K3S, wanted.version or "")
