"""Every kind of record. This is the one file that lists them; the other layers follow it."""

from enum import StrEnum
from typing import Any

from entities.access.accounts import ACCOUNTS, TOKENS
from entities.access.cut_offs import CUT_OFFS
from entities.access.grant_inputs import GRANT
from entities.access.session import SESSIONS, SIGN_IN_LINKS
from entities.admission.plugin import REGISTRATIONS
from entities.agents.agent import AGENT_CONNECTIONS
from entities.charts.uploads import UPLOADED_CHARTS
from entities.clouds.provider_secret import PROVIDER_SECRET
from entities.clouds.site import SITES
from entities.cluster_backups.backup import CLUSTER_BACKUP
from entities.clusters.kinds import BYOK_CLUSTER, CLUSTER
from entities.domains.domain import DOMAIN_ENTRY, DOMAINS
from entities.events.event import AUDIT
from entities.events.notices import NOTICES
from entities.fleet_releases.kinds import FLEET_RELEASE
from entities.fleet_upgrades.fleet_upgrade import FLEET_UPGRADE
from entities.kubeconfigs.authority import PROXY_AUTHORITIES
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.machines.kinds import MACHINE
from entities.machines.machine import MACHINES
from entities.manifests.ownership import OWNERSHIPS
from entities.mirror.mirrored import MIRRORED, MIRRORED_KINDS
from entities.mirror_rules.resource import RESOURCES, RULED_RESOURCE
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS
from entities.mirror_rules.rule import MIRROR_RULE
from entities.node_pools.kinds import NODE_POOL
from entities.node_pools.pool import NODE_POOLS
from entities.plugins.installation import INSTALLATIONS
from entities.plugins.kinds import CLUSTER_PLUGIN
from entities.records.descriptor import PublicKind
from entities.records.idempotency import KEPT_RESULTS
from entities.records.kind import Kind
from entities.records.seals import SealedPlace, record_binding
from entities.releases.kinds import HELM_RELEASE
from entities.releases.release import RELEASES
from entities.vpns.gateway import VPN_GATEWAYS
from entities.vpns.kinds import GLOBAL_VPN, GLOBAL_VPN_DEVICE
from entities.vpns.service_address import SERVICE_ADDRESSES
from entities.vpns.vpn import CLUSTER_BLOCKS
from entities.webhooks.delivery import DELIVERIES
from entities.webhooks.inputs import WEBHOOK

CLUSTER_CONTENTS: tuple[Kind[Any], ...] = (
    *MIRRORED_KINDS,
    RESOURCES,
    RESOURCE_MIRRORS,
    NODE_POOLS,
    MACHINES,
    SITES,
    DOMAINS,
    RELEASES,
    INSTALLATIONS,
    AGENT_CONNECTIONS,
    CLUSTER_BLOCKS,
    VPN_GATEWAYS,
    SERVICE_ADDRESSES,
    OWNERSHIPS,
)
"""The kinds whose records are deleted with their cluster."""


class RecordKind(StrEnum):
    """A kind of record, named as its type is. `Cluster` also covers attached clusters."""

    CLUSTER = "Cluster"
    BYOK_CLUSTER = "BYOKCluster"
    NODE_POOL = "NodePool"
    MACHINE = "Machine"
    HELM_RELEASE = "HelmRelease"
    FLEET_RELEASE = "FleetRelease"
    FLEET_UPGRADE = "FleetUpgrade"
    CLUSTER_PLUGIN = "ClusterPlugin"
    CLOUD_PROVIDER_SECRET = "CloudProviderSecret"
    DOMAIN_ENTRY = "DomainEntry"
    GLOBAL_VPN = "GlobalVPN"
    GLOBAL_VPN_DEVICE = "GlobalVPNDevice"
    GRANT = "Grant"
    WEBHOOK = "Webhook"
    NAMESPACE = "Namespace"
    PERSISTENT_VOLUME = "PersistentVolume"
    PERSISTENT_VOLUME_CLAIM = "PersistentVolumeClaim"
    VOLUME_ATTACHMENT = "VolumeAttachment"
    NODE = "Node"
    POD = "Pod"
    SERVICE = "Service"
    INSTALLED_RELEASE = "InstalledRelease"
    TLS_CERTIFICATE = "TlsCertificate"
    WORKLOAD = "Workload"
    INGRESS = "Ingress"
    STORAGE_CLASS = "StorageClass"
    WARNING_EVENT = "WarningEvent"
    MIRROR_RULE = "MirrorRule"
    RESOURCE = "Resource"
    CLUSTER_BACKUP = "ClusterBackup"

    @property
    def descriptor(self) -> PublicKind:
        return _DESCRIPTORS[self]

    @property
    def stored(self) -> Kind[Any]:
        return self.descriptor.stored

    @classmethod
    def covering(cls, stored: Kind[Any]) -> "RecordKind | None":
        """The kind that covers the whole of a collection, if that is public."""
        return _BY_COLLECTION.get(stored.collection)


_IN_ORDER_OF_APPLYING = (
    PROVIDER_SECRET,
    GLOBAL_VPN,
    BYOK_CLUSTER,
    CLUSTER,
    NODE_POOL,
    HELM_RELEASE,
    FLEET_RELEASE,
    FLEET_UPGRADE,
    CLUSTER_PLUGIN,
    DOMAIN_ENTRY,
    GLOBAL_VPN_DEVICE,
    GRANT,
    WEBHOOK,
    MIRROR_RULE,
)
_DESCRIPTORS = {
    RecordKind(it.model.__name__): it
    for it in (*_IN_ORDER_OF_APPLYING, MACHINE, CLUSTER_BACKUP, *MIRRORED, RULED_RESOURCE)
}
_BY_COLLECTION = {kind.stored.collection: kind for kind in RecordKind if not kind.stored.subset}
MANIFEST_KINDS = {kind: it.manifest for kind, it in _DESCRIPTORS.items() if it.manifest}

_INTERNAL = (
    ACCOUNTS,
    TOKENS,
    SESSIONS,
    SIGN_IN_LINKS,
    CUT_OFFS,
    AUDIT,
    REGISTRATIONS,
    KEPT_RESULTS,
    UPLOADED_CHARTS,
    DELIVERIES,
    NOTICES,
)
_PUBLIC = (kind.stored for kind in _BY_COLLECTION.values())
KINDS: tuple[Kind[Any], ...] = tuple(
    dict.fromkeys((*_INTERNAL, KUBECONFIGS, PROXY_AUTHORITIES, *_PUBLIC, *CLUSTER_CONTENTS))
)
"""One for each collection."""

NEVER_SEALED = (AUDIT, DELIVERIES, NOTICES, *MIRRORED_KINDS, RESOURCES)
"""These hold only what viewers may read, and are too large to scan for sealed values."""

SEALED_PLACES = (
    *(SealedPlace(k.collection, "sealed", record_binding) for k in KINDS if k not in NEVER_SEALED),
    *(place for kind in RecordKind for place in kind.descriptor.sealed_places),
)
"""Every place that holds a sealed value. Key rotation, backups and `doctor` walk it."""
