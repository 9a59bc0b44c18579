"""The descriptor of node pools."""

from entities.base import Document
from entities.built_clusters.upgrade import JOIN_FAILED
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clusters.cluster import CLUSTERS
from entities.machines.local_volumes import LOCAL_VOLUMES
from entities.node_pools.inputs import NodePoolIn
from entities.node_pools.pool import NODE_POOLS, NodePoolSpec
from entities.node_pools.scaling_state import MAX_ATTEMPTS
from entities.records.descriptor import ManifestKind, PublicKind, ResType
from entities.records.readiness import WaitCheck, by_checks


def _is_final(pool: Document, check: WaitCheck) -> bool:
    if check.reason in (LOCAL_VOLUMES, JOIN_FAILED):
        return True
    has_given_up = pool["scaling"]["failedAttempts"] >= MAX_ATTEMPTS
    return has_given_up and check.reason == "JOIN" and not pool["markedForDeletion"]


def _means_stored(path: str, given: object, stored: object) -> bool:
    return not given and (
        path.endswith(".availabilityZone") or (path == "spec.image" and not stored)
    )


NODE_POOL = PublicKind(
    NODE_POOLS,
    by_checks(_is_final),
    ManifestKind(
        NodePoolIn,
        ("pool",),
        {"clusterName": CLUSTERS, "spec.secretName": PROVIDER_SECRETS},
        reverts={
            "spec.nodeTaints": [],
            "spec.maxSurge": NodePoolSpec.model_fields["max_surge"].default,
            "spec.scaleDownAfterSeconds": NodePoolSpec.model_fields[
                "scale_down_after_seconds"
            ].default,
        },
        means_stored=_means_stored,
        merged_maps=("spec.nodeLabels",),
    ),
    needs_cluster=True,
    is_federated=True,
    res_types=(ResType.NODEPOOL,),
)
