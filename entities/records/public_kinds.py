"""The kinds of record that callers name: in waits, subscriptions, manifests and the timeline."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clusters.cluster import BYOK_CLUSTERS, CLUSTERS
from entities.domains.domain import DOMAINS
from entities.machines.machine import MACHINES
from entities.mirror import kinds
from entities.node_pools.pool import NODE_POOLS
from entities.plugins.plugin import PLUGINS
from entities.records.kind import Kind
from entities.releases.release import RELEASES
from entities.vpns.device import VPN_DEVICES
from entities.vpns.vpn import VPNS


class RecordKind(StrEnum):
    """A kind of record, named as its type is. `Cluster` also covers attached clusters."""

    CLUSTER = "Cluster"
    BYOK_CLUSTER = "BYOKCluster"
    NODE_POOL = "NodePool"
    MACHINE = "Machine"
    HELM_RELEASE = "HelmRelease"
    CLUSTER_PLUGIN = "ClusterPlugin"
    CLOUD_PROVIDER_SECRET = "CloudProviderSecret"
    DOMAIN_ENTRY = "DomainEntry"
    GLOBAL_VPN = "GlobalVPN"
    GLOBAL_VPN_DEVICE = "GlobalVPNDevice"
    NAMESPACE = "Namespace"
    PERSISTENT_VOLUME = "PersistentVolume"
    PERSISTENT_VOLUME_CLAIM = "PersistentVolumeClaim"
    VOLUME_ATTACHMENT = "VolumeAttachment"
    NODE = "Node"
    POD = "Pod"
    SERVICE = "Service"

    @property
    def stored(self) -> Kind[Any]:
        return STORED_KINDS[self]


STORED_KINDS: Mapping[RecordKind, Kind[Any]] = {
    RecordKind.CLUSTER: CLUSTERS,
    RecordKind.BYOK_CLUSTER: BYOK_CLUSTERS,
    RecordKind.NODE_POOL: NODE_POOLS,
    RecordKind.MACHINE: MACHINES,
    RecordKind.HELM_RELEASE: RELEASES,
    RecordKind.CLUSTER_PLUGIN: PLUGINS,
    RecordKind.CLOUD_PROVIDER_SECRET: PROVIDER_SECRETS,
    RecordKind.DOMAIN_ENTRY: DOMAINS,
    RecordKind.GLOBAL_VPN: VPNS,
    RecordKind.GLOBAL_VPN_DEVICE: VPN_DEVICES,
    **{RecordKind(kind.name): kind for kind in kinds.MIRRORED_KINDS},
}
