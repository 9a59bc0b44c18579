"""Hosted clusters: control planes that run as pods of another cluster, or as processes."""

from entities.cluster import CLUSTERS
from entities.kind import Kind
from entities.managed_cluster import BuiltCluster
from entities.provider_secret import CloudProvider


class HostedCluster(BuiltCluster):
    pass


HOSTED_CLUSTERS = Kind(
    HostedCluster,
    CLUSTERS.noun,
    CLUSTERS.collection,
    subset={"spec.cloudProvider": CloudProvider.HOSTED},
)
