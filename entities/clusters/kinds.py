"""The descriptors of clusters. `Cluster` covers attached ones too, except in manifests."""

from functools import partial

from entities.base import Document, Model, value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster, ClusterPhase
from entities.built_clusters.inputs import ClusterIn
from entities.built_clusters.upgrade import UPGRADE_CHECK_PREFIX, ClusterUpgradeState
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clouds.providers import CloudProvider, block_paths
from entities.clusters.cluster import BYOK_CLUSTERS, CLUSTERS, BYOKCluster, BYOKClusterIn
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS, HostedCluster
from entities.records.descriptor import ManifestKind, PublicKind, ResType
from entities.records.kind import NAME
from entities.records.readiness import WaitCheck, by_checks
from entities.records.record import MASK
from entities.records.seals import SealedPlace, part_binding
from entities.versions.version import means
from entities.vpns.vpn import VPNS

CLUSTER_TOKEN = SealedPlace(CLUSTERS.collection, "sealedToken", part_binding("token"))
CLUSTER_PKI = SealedPlace(CLUSTERS.collection, "sealedPki", part_binding("pki"))
CLUSTER_LEAVES = SealedPlace(CLUSTERS.collection, "sealedLeaves", part_binding("pki/leaves"))
_SECRET_REFERENCES = block_paths(lambda cloud: (cloud.cluster_in.SECRET,))
_MODELS: dict[str, type[Model]] = {
    CloudProvider.BYOK: BYOKCluster,
    CloudProvider.HOSTED: HostedCluster,
}


def _is_final(cluster: Document, check: WaitCheck) -> bool:
    """Other checks may fail beside the one that is the cluster's `reason`. An attached cluster has
    no phase: it is retried for ever."""
    status = cluster["status"]
    if check.name.startswith(UPGRADE_CHECK_PREFIX):
        return bool(value_at(cluster, "upgrade.state") == ClusterUpgradeState.FAILED)
    return status.get("phase") == ClusterPhase.FAILED and status.get("reason", "") in check.message


def _without_empty_lists(manifest: Document, _cluster: Document) -> Document:
    return manifest | {"spec": {key: it for key, it in manifest["spec"].items() if it != []}}


def _means_stored(path: str, given: object, stored: object) -> bool:
    """A version may be given as its series."""
    return path == "spec.version" and means(str(given), str(stored))


def _with_masked_kubeconfig(manifest: Document, cluster: Document) -> Document:
    has_one = cluster.get("endpoint") and not cluster.get("throughAgent")
    return manifest | {"kubeconfig": MASK} if has_one else manifest


_any_cluster = partial(PublicKind, cluster_path=NAME, needs_cluster=True, is_federated=True)
CLUSTER = _any_cluster(
    CLUSTERS,
    by_checks(_is_final),
    ManifestKind(
        ClusterIn,
        ("cluster",),
        needs={
            "globalVPN": VPNS,
            **{f"spec.{path}": PROVIDER_SECRETS for path in _SECRET_REFERENCES},
            "spec.hosted.hostCluster": CLUSTERS,
            "spec.backups.bucket.secretName": PROVIDER_SECRETS,
        },
        stored_as=(MANAGED_CLUSTERS, HOSTED_CLUSTERS),
        export=_without_empty_lists,
        reverts={"ownedBy": "", "paused": False},
        replaced=("spec.backups.bucket",),
        means_stored=_means_stored,
    ),
    published=Cluster,
    model_of=lambda cluster: _MODELS.get(value_at(cluster, "spec.cloudProvider"), Cluster),
    sealed_places=(CLUSTER_TOKEN, CLUSTER_PKI, CLUSTER_LEAVES),
    res_types=(ResType.CLUSTER, ResType.BYOK_CLUSTER),
)
BYOK_CLUSTER = _any_cluster(
    BYOK_CLUSTERS,
    by_checks(_is_final),
    ManifestKind(
        BYOKClusterIn,
        ("cluster",),
        needs={"globalVPN": VPNS},
        defaults={"visibility": {"mode": "private"}},
        export=_with_masked_kubeconfig,
        reverts={"ownedBy": ""},
    ),
)
