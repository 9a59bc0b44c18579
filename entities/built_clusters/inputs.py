"""What callers send to create or change a managed cluster."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from entities.admission.plugin import AdmissionPluginUse
from entities.base import Document, Model, now, value_at
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.network import (
    MAX_API_CIDRS,
    MAX_MIRRORS,
    Cidr,
    DnsDomain,
    PodCidr,
    RegistryMirror,
    ServiceCidr,
    require_apart_from_machines,
)
from entities.built_clusters.spec import AvailabilityMode, ClusterSpec
from entities.clouds.blocks import ClusterBlockIn
from entities.clouds.providers import (
    PROVIDERS,
    CloudProvider,
    block_paths,
    blocks_of,
    require_supported,
    with_blocks,
)
from entities.cluster_backups.settings import BackupSettings
from entities.errors import BadInput, Unsupported, Violation
from entities.hosted_clusters.spec import HostedSpec
from entities.names import Line
from entities.records.record import MetadataIn

MAX_PLUGINS = 32
MAX_TTL_SECONDS = 10 * 365 * 24 * 3600
_FIXED = (
    "cloudProvider",
    "distribution",
    "podCIDR",
    "serviceCIDR",
    "dnsDomain",
    "registryMirrors",
    *block_paths(lambda p: ("region", p.cluster_in.SECRET, *p.cluster_in.FIXED)),
)
CANNOT_CHANGE = "cannot change once the cluster exists; create another cluster"


@with_blocks(
    lambda cloud: cloud.cluster_in, "Required to create a cluster on {}.", after="availability_mode"
)
class ClusterSpecIn(Model):
    """What a cluster is to be. An update refuses a change to a field that is fixed."""

    cloud_provider: CloudProvider
    """`aws`, `gcp` or `hosted`."""
    availability_mode: AvailabilityMode | None = None
    """The size of the control plane; `dev` by default. On Google Cloud it can become `HA`."""
    hosted: HostedSpec | None = None
    """For a hosted cluster, which can do without it."""
    cloudflare_enabled: bool | None = None
    """True is refused with `UNSUPPORTED`."""
    distribution: Distribution | None = None
    """What installs Kubernetes; `k3s` by default, and `kubeadm` for a hosted cluster."""
    version: Line | None = None
    """A series such as `1.36`, or a full release. Changing it upgrades the cluster, by one minor
    version at a time. `infra_listKubernetesVersions` has the choices and the default."""
    pod_cidr: PodCidr | None = Field(default=None, alias="podCIDR")
    """The addresses of pods; `10.42.0.0/16` by default."""
    service_cidr: ServiceCidr | None = Field(default=None, alias="serviceCIDR")
    """The addresses of Services; `10.43.0.0/16` by default."""
    dns_domain: DnsDomain | None = None
    """The domain of names inside the cluster; `cluster.local` by default."""
    image: Annotated[Line, StringConstraints(min_length=1)] | None = None
    """An AMI id or a Google Cloud image; the current Ubuntu LTS by default. A change replaces
    the control plane's machines; pools that exist keep their image."""
    registry_mirrors: list[RegistryMirror] | None = Field(default=None, max_length=MAX_MIRRORS)
    """Where nodes pull images from first."""
    api_cidrs: list[Cidr] | None = Field(
        default=None, alias="apiCIDRs", min_length=1, max_length=MAX_API_CIDRS
    )
    """Who may reach the API server; anyone by default. Include this server's own address."""
    plugins: list[AdmissionPluginUse] | None = Field(default=None, max_length=MAX_PLUGINS)
    """Replaces the admission plugins. Mandatory ones are added."""
    backups: BackupSettings | None = None
    """When it is backed up, and for how long. They can change."""

    @field_validator("pod_cidr", "service_cidr")
    @classmethod
    def _fits_a_cloud_network(cls, cidr: str | None, info: ValidationInfo) -> str | None:
        if cidr and info.data.get("cloud_provider") is not CloudProvider.HOSTED:
            require_apart_from_machines(cidr)
        return cidr

    @property
    def blocks(self) -> dict[str, ClusterBlockIn]:
        return blocks_of(self)

    def foreign_block(self) -> Iterator[Violation]:
        is_hosted = self.cloud_provider is CloudProvider.HOSTED
        place = "a hosted cluster" if is_hosted else f"a cluster on {self.cloud_provider}"
        for block in (*PROVIDERS, "hosted"):
            if block != self.cloud_provider and getattr(self, block):
                yield Violation(block, f"does not belong in {place}")

    def repeated_registries(self) -> Iterator[Violation]:
        registries = [each.registry for each in self.registry_mirrors or ()]
        if len(set(registries)) < len(registries):
            yield Violation("registryMirrors", "names a registry twice; join their endpoints")

    def fixed_changes(self, spec: ClusterSpec, further: Sequence[str] = ()) -> Iterator[Violation]:
        sent: Document = self.document()
        stored = spec.document()
        for path in (*_FIXED, *further):
            if value_at(sent, path) not in (None, value_at(stored, path)):
                yield Violation(path, CANNOT_CHANGE)


def _as_stored(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise ValueError("needs a time zone, as in 2030-01-31T12:00:00Z")
    try:
        return moment.astimezone(UTC).replace(microsecond=moment.microsecond // 1000 * 1000)
    except OverflowError:
        raise ValueError("is out of range") from None


class ClusterIn(Model):
    """A cluster to build. An update keeps whatever it leaves out."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    spec: ClusterSpecIn
    """What the cluster is to be."""
    owned_by: Line | None = None
    """A `userId`, or the empty string for nobody. Lists hide the cluster from others."""
    paused: bool | None = None
    """While true, nothing of the cluster is created, changed or replaced, except certificates."""
    deletion_protection: bool | None = None
    """While true, the cluster can neither be deleted nor expire. Only an admin or whoever set it
    may lift it."""
    expires_at: Annotated[datetime, AfterValidator(_as_stored)] | None = None
    """When to delete the cluster, with its pools."""
    ttl_seconds: int | None = Field(default=None, ge=0, le=MAX_TTL_SECONDS)
    """Sets `expiresAt` to this long from now. 0 means never."""
    global_vpn: Line | None = Field(default=None, alias="globalVPN")
    """The VPN to join; `default` by default. It cannot change."""
    api_version: Line | None = None
    """Ignored."""
    kind: Line | None = None
    """Ignored."""

    @model_validator(mode="after")
    def _has_one_expiry(self) -> Self:
        if self.expires_at and self.ttl_seconds is not None:
            raise BadInput.at("ttlSeconds", "cannot be given together with expiresAt")
        return self

    def require_supported(self) -> None:
        if self.spec.cloud_provider is not CloudProvider.HOSTED:
            require_supported(self.spec.cloud_provider, "cluster.spec.cloudProvider")
        if self.spec.cloudflare_enabled:
            raise Unsupported("This server manages no DNS records. Leave cloudflareEnabled out.")

    def past_expiry(self, current: datetime | None) -> Iterator[Violation]:
        if self.expires_at and self.expires_at != current and self.expires_at <= now():
            yield Violation("cluster.expiresAt", "is in the past; give a later time")

    def apply_to(self, cluster: BuiltCluster) -> None:
        """Set the fields that can change, as far as they were sent."""
        cluster.display_name = self.display_name
        cluster.metadata = cluster.metadata.relabelled(
            self.metadata.labels, self.metadata.annotations
        )
        if self.owned_by is not None:
            cluster.owned_by = self.owned_by or None
        if self.paused is not None:
            cluster.paused = self.paused
        if self.deletion_protection is not None:
            cluster.deletion_protection = self.deletion_protection
        if self.spec.api_cidrs:
            cluster.spec.api_cidrs = list(dict.fromkeys(self.spec.api_cidrs))
        if self.spec.plugins is not None:
            cluster.spec.plugins = self.spec.plugins
        if self.spec.backups is not None:
            cluster.spec.backups = self.spec.backups.over(cluster.spec.backups)
        if self.ttl_seconds is not None:
            lifetime = timedelta(seconds=self.ttl_seconds)
            cluster.expires_at = now() + lifetime if lifetime else None
        elif self.expires_at:
            cluster.expires_at = self.expires_at
