"""The builder of clusters in a cloud account."""

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.built_clusters.cluster import DISABLED_ADDONS, MANAGED_CLUSTERS, Cluster
from entities.built_clusters.distribution import Distribution, default_version
from entities.built_clusters.inputs import ClusterIn
from entities.built_clusters.network import ANYWHERE, DNS_DOMAIN, POD_CIDR, SERVICE_CIDR
from entities.built_clusters.spec import AvailabilityMode
from entities.errors import BadInput
from entities.managed_clusters.clouds import (
    AWS_INSTANCE_TYPE,
    GCP_MACHINE_TYPE,
    AWSK3sMastersConfigIn,
    GCPMasterNodesConfigIn,
)
from services.backend import Backend
from services.built_clusters.builder import ClusterBuilder
from services.built_clusters.pki import give_pki
from services.clouds.provider_secrets import hold_secret
from services.managed_clusters.plan import SPEC, plan_cluster


class _CloudBuilder:
    kind = MANAGED_CLUSTERS

    def with_defaults(self, wanted: ClusterIn) -> ClusterIn:
        filled = wanted.model_copy(deep=True)
        spec = filled.spec
        spec.availability_mode = spec.availability_mode or AvailabilityMode.DEV
        spec.distribution = spec.distribution or Distribution.K3S
        # Without k3s's suffix, so that it still fits if a plugin picks the other distribution.
        spec.version = spec.version or default_version(Distribution.KUBEADM)
        spec.pod_cidr = spec.pod_cidr or POD_CIDR
        spec.service_cidr = spec.service_cidr or SERVICE_CIDR
        spec.dns_domain = spec.dns_domain or DNS_DOMAIN
        spec.registry_mirrors = spec.registry_mirrors or []
        spec.api_cidrs = spec.api_cidrs or [ANYWHERE]
        if spec.aws and not spec.aws.k3s_masters:
            spec.aws.k3s_masters = AWSK3sMastersConfigIn(
                instance_type=AWS_INSTANCE_TYPE, nvidia_gpu_enabled=False
            )
        if spec.gcp and not spec.gcp.master_nodes:
            spec.gcp.master_nodes = GCPMasterNodesConfigIn(machine_type=GCP_MACHINE_TYPE)
        return filled

    def as_input(self, cluster: Cluster) -> ClusterIn:
        return ClusterIn.model_validate(cluster.document())

    async def new(self, backend: Backend, caller: Caller, wanted: ClusterIn) -> Cluster:
        cluster = Cluster(
            account_name=caller.account,
            display_name=wanted.display_name,
            created_by=caller.author,
            metadata=wanted.metadata.metadata(),
            cluster_dns_suffix=f"{wanted.metadata.name}.local",
            disabled_addons=list(DISABLED_ADDONS),
            spec=await plan_cluster(backend, caller, wanted),
        )
        wanted.apply_to(cluster)
        give_pki(backend, cluster)
        return cluster

    async def changed(
        self, backend: Backend, caller: Caller, before: Cluster, wanted: ClusterIn
    ) -> Cluster:
        in_spec = BadInput([*wanted.spec.foreign_block(), *wanted.spec.changes_to(before)])
        if faults := [*in_spec.under(SPEC).violations, *wanted.past_expiry(before.expires_at)]:
            raise BadInput(faults)
        after = before.model_copy(deep=True)
        wanted.apply_to(after)
        return after

    async def hold(self, backend: Backend, tx: Store, caller: Caller, cluster: Cluster) -> None:
        await hold_secret(tx, caller, cluster.place().secret_name)


CLOUD_BUILDER: ClusterBuilder[Cluster] = _CloudBuilder()
