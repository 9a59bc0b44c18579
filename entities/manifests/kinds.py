"""The kinds that a manifest can have, and the manifest of a stored record."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from entities.base import Document, Model, value_at
from entities.built_clusters.inputs import ClusterIn
from entities.clouds.provider_secret import CloudProviderSecretIn
from entities.clouds.providers import CloudProvider, block_paths
from entities.clusters.cluster import BYOKClusterIn
from entities.domains.domain import DomainEntryIn
from entities.manifests.fields import written
from entities.node_pools.inputs import NodePoolIn
from entities.plugins.plugin import ClusterPluginIn
from entities.records.public_kinds import RecordKind
from entities.records.record import MASK
from entities.releases.release import HelmReleaseIn
from entities.vpns.device import GlobalVPNDeviceIn
from entities.vpns.inputs import GlobalVPNIn

_COUNTERS = ("numAllocatedClusterCIDRs", "numAllocatedDevices")
_VPN_NUMBERS = ("allocatableCIDRSuffix", "numReservedIPsForNonClusterUse", *_COUNTERS)
_SECRET, _VPN, _CLUSTER = (
    RecordKind.CLOUD_PROVIDER_SECRET,
    RecordKind.GLOBAL_VPN,
    RecordKind.CLUSTER,
)


@dataclass(frozen=True)
class ManifestKind:
    input: type[Model]
    argument: str
    """What the kind's own mutations call that input. Their violations' paths start with it."""
    needs: Mapping[str, RecordKind] = field(default_factory=dict)
    """The paths that name other records."""
    defaults: Document = field(default_factory=dict)
    """For what the input requires only because existing clients always send it."""


MANIFEST_KINDS: Mapping[RecordKind, ManifestKind] = {
    _SECRET: ManifestKind(CloudProviderSecretIn, "secret"),
    _VPN: ManifestKind(
        GlobalVPNIn,
        "gvpn",
        defaults={"CIDR": "", "wgInterface": "", "nonClusterUseAllowedIPs": []}
        | dict.fromkeys(_VPN_NUMBERS, 0),
    ),
    RecordKind.BYOK_CLUSTER: ManifestKind(
        BYOKClusterIn, "cluster", {"globalVPN": _VPN}, {"visibility": {"mode": "private"}}
    ),
    _CLUSTER: ManifestKind(
        ClusterIn,
        "cluster",
        {
            "globalVPN": _VPN,
            **{f"spec.{path}": _SECRET for path in block_paths(lambda p: (p.cluster_in.SECRET,))},
            "spec.hosted.hostCluster": _CLUSTER,
        },
    ),
    RecordKind.NODE_POOL: ManifestKind(
        NodePoolIn, "pool", {"clusterName": _CLUSTER, "spec.secretName": _SECRET}
    ),
    RecordKind.HELM_RELEASE: ManifestKind(
        HelmReleaseIn, "release", {"clusterName": _CLUSTER, "spec.providerSecretName": _SECRET}
    ),
    RecordKind.CLUSTER_PLUGIN: ManifestKind(ClusterPluginIn, "plugin"),
    RecordKind.DOMAIN_ENTRY: ManifestKind(DomainEntryIn, "domainEntry", {"clusterName": _CLUSTER}),
    RecordKind.GLOBAL_VPN_DEVICE: ManifestKind(
        GlobalVPNDeviceIn, "gvpnDevice", {"globalVPNName": _VPN}, {"globalVPNName": ""}
    ),
}
"""In the order of applying."""


def manifest_of(kind: RecordKind, record: Document) -> Document:
    """What leaves a record as it is. It holds no secret that `record` does not."""
    if value_at(record, "spec.cloudProvider") == CloudProvider.BYOK:
        kind = RecordKind.BYOK_CLUSTER
    body: Document = written(MANIFEST_KINDS[kind].input, record)
    for key in ("kind", "apiVersion", *_COUNTERS):
        body.pop(key, None)
    match kind:
        case RecordKind.CLUSTER:
            body["spec"] = {key: value for key, value in body["spec"].items() if value != []}
        case RecordKind.BYOK_CLUSTER if record.get("endpoint") and not record.get("throughAgent"):
            body["kubeconfig"] = MASK
        case RecordKind.DOMAIN_ENTRY:
            body["metadata"] = {"name": body.pop("domainName")}
        case RecordKind.GLOBAL_VPN_DEVICE:
            if not record["bringsOwnKey"]:
                del body["publicKey"]
            if expiry := record.get("expiresAt"):
                body["expiresInSeconds"] = round((expiry - record["creationTime"]).total_seconds())
    place = {"clusterName": record["clusterName"]} if "clusterName" in record else {}
    return {"kind": kind.value, "metadata": body["metadata"]} | place | body
