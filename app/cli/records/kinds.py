"""What the commands know of each kind of record: its names, root fields and columns."""

from dataclasses import dataclass
from difflib import get_close_matches

import typer

from app.cli.records import columns as c
from app.cli.records.columns import Column


@dataclass(frozen=True)
class Deletion:
    field: str
    name_argument: str
    stage: int
    """Lower stages go first, because what is in them needs what is in the higher ones."""
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind:
    type: str
    """As in the schema and in manifests."""
    names: tuple[str, ...]
    """The singular, the plural, and then the others."""
    list_field: str
    search_type: str
    columns: tuple[Column, ...]
    details: str = "spec status"
    """Dotted paths for `describe`. An object stands for all that is in it, so none may hold or
    make a credential."""
    within: tuple[str, ...] = ()
    """The fields that a name is unique in."""
    name_path: str = "metadata.name"
    has_manifest: bool = False
    has_checks: bool = False
    deletion: Deletion | None = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def plural(self) -> str:
        return self.names[1]


IN_CLUSTER, IN_NAMESPACE, IN_VPN = "clusterName", "metadata.namespace", "globalVPNName"
_ANY_CLUSTER = "endpoint kubernetesVersion clusterUID lastOnlineAt ownedBy globalVPN clusterSvcCIDR"
_VERSION = Column("VERSION", "kubernetesVersion")

CLUSTER = Kind(
    "Cluster",
    ("cluster", "clusters", "cl"),
    "infra_listClusters",
    "SearchCluster",
    (
        c.CLUSTER_STATUS,
        Column("PROVIDER", "spec.cloudProvider"),
        Column("REGION", "spec.aws.region spec.gcp.region", c.first),
        _VERSION,
        Column(
            "EXPIRES",
            "expiresAt expiryHeld deletionProtection",
            lambda at, held, protected: (
                "protected" if protected else "held" if held else c.time_left(at)
            ),
        ),
        c.AGE,
    ),
    f"{_ANY_CLUSTER} expiresAt paused deletionProtection protectedBy.userName spec status.phase "
    "status.reason status.hosted expiryHeld unrecordedMachines",
    has_manifest=True,
    has_checks=True,
    deletion=Deletion("infra_deleteCluster", "name", 2, ("cascade", "force")),
)
BYOK_CLUSTER = Kind(
    "BYOKCluster",
    ("byokcluster", "byokclusters", "byok"),
    "infra_listBYOKClusters",
    "SearchCluster",
    (c.ATTACHED_STATUS, Column("PROVIDER", "", lambda: "byok"), _VERSION, c.AGE),
    f"{_ANY_CLUSTER} deletionProtection protectedBy.userName visibility agent",
    has_manifest=True,
    has_checks=True,
    deletion=Deletion("infra_deleteBYOKCluster", "name", 3, ("cascade",)),
)
NODE_POOL = Kind(
    "NodePool",
    ("nodepool", "nodepools", "np", "pool", "pools"),
    "infra_listNodePools",
    "SearchNodepool",
    (
        c.STATUS,
        Column("PROVIDER", "spec.cloudProvider"),
        Column("MIN", "spec.minCount"),
        Column("MAX", "spec.maxCount"),
        c.AGE,
    ),
    "spec lastFailure.machineName lastFailure.message lastFailure.time",
    within=(IN_CLUSTER,),
    has_manifest=True,
    has_checks=True,
    deletion=Deletion("infra_deleteNodePool", "poolName", 1, ("destroyVolumes",)),
)
MACHINE = Kind(
    "Machine",
    ("machine", "machines", "ma"),
    "infra_listMachines",
    "SearchMachines",
    (
        Column("STATUS", "phase"),
        Column("ROLE", "spec.role"),
        Column("POOL", "poolName"),
        Column("TYPE", "spec.instanceType"),
        Column("ADDRESS", "privateAddress"),
        c.AGE,
    ),
    "phase poolName instanceId privateAddress publicAddress joinedAt spec",
    within=(IN_CLUSTER,),
    has_checks=True,
    deletion=Deletion("infra_removeNode", "nodeName", 1, ("destroyVolumes",)),
)
RELEASE = Kind(
    "HelmRelease",
    ("helmrelease", "helmreleases", "hr", "release", "releases"),
    "infra_listHelmReleases",
    "SearchHelmRelease",
    (
        c.RELEASE_STATUS,
        Column("NAMESPACE", IN_NAMESPACE),
        Column("CHART", "spec.chartName"),
        Column("VERSION", "status.deployedVersion"),
        Column("REVISION", "status.revision"),
        Column("AVAILABLE", "status.availableVersion"),
        c.AGE,
    ),
    "spec.chartRepoURL spec.chartName spec.chartVersion spec.releaseName spec.wait "
    "spec.timeoutSeconds spec.rollbackOnFailure spec.correctDrift status.releaseStatus "
    "spec.chartDigest spec.providerSecretName status.chartDigest "
    "spec.forceConflicts spec.applyMethod spec.crds spec.driftIgnore status.resolvedVersion "
    "status.deployedVersion status.availableVersion status.revision status.drifted "
    "status.driftedResources status.outdatedCrds "
    "status.resources template history",
    within=(IN_CLUSTER,),
    has_manifest=True,
    has_checks=True,
    deletion=Deletion("infra_deleteHelmRelease", "releaseName", 0, ("force",)),
)
PLUGIN = Kind(
    "ClusterPlugin",
    ("clusterplugin", "clusterplugins", "cp", "plugin", "plugins"),
    "infra_listClusterPlugins",
    "SearchClusterPlugins",
    (c.STATUS, Column("INSTALLED", "summary.installed summary.total", c.ratio), c.AGE),
    "spec.targets spec.install.containers.name spec.install.containers.image spec.backoffLimit "
    "spec.timeoutSeconds summary",
    has_manifest=True,
    has_checks=True,
    deletion=Deletion("infra_deleteClusterPlugin", "name", 0, ("force",)),
)
PROVIDER_SECRET = Kind(
    "CloudProviderSecret",
    ("providersecret", "providersecrets", "secret", "secrets", "cloudprovidersecrets"),
    "infra_listProviderSecrets",
    "SearchProviderSecret",
    (Column("PROVIDER", "cloudProviderName"), c.AGE),
    "cloudProviderName aws.authMechanism aws.authSecretKeys.accessKey aws.assumeRoleParams "
    "gcp.projectId gcp.clientEmail",
    has_manifest=True,
    deletion=Deletion("infra_deleteProviderSecret", "secretName", 4),
)
DOMAIN = Kind(
    "DomainEntry",
    ("domain", "domains", "domainentries"),
    "infra_listDomainEntries",
    "SearchDomainEntry",
    (Column("CLUSTER", IN_CLUSTER), Column("INGRESSES", "ingresses"), c.AGE),
    "clusterName ingresses",
    name_path="domainName",
    has_manifest=True,
    deletion=Deletion("infra_deleteDomainEntry", "domainName", 0),
)
VPN = Kind(
    "GlobalVPN",
    ("vpn", "vpns", "gvpn", "globalvpns"),
    "infra_listGlobalVPNs",
    "SearchGlobalVPNs",
    (
        Column("CIDR", "CIDR"),
        Column("ENDPOINT", "endpoint reportedEndpoint", c.first),
        Column("CLUSTERS", "numAllocatedClusterCIDRs"),
        Column("DEVICES", "numAllocatedDevices"),
        c.AGE,
    ),
    "CIDR allocatableCIDRSuffix wgInterface endpoint reportedEndpoint gatewayPublicKey "
    "numAllocatedClusterCIDRs numAllocatedDevices gateway.online gateway.lastSeenAt",
    has_manifest=True,
    deletion=Deletion("infra_deleteGlobalVPN", "name", 4),
)
DEVICE = Kind(
    "GlobalVPNDevice",
    ("device", "devices", "dev", "globalvpndevices"),
    "infra_listGlobalVPNDevices",
    "SearchGlobalVPNDevices",
    (Column("ADDRESS", "ipAddr"), Column("HANDSHAKE", "lastHandshakeAt", c.age), c.EXPIRES, c.AGE),
    "ipAddr publicKey bringsOwnKey expiresAt lastHandshakeAt publicEndpoint",
    within=(IN_VPN,),
    has_manifest=True,
    deletion=Deletion("infra_deleteGlobalVPNDevice", "deviceName", 0),
)


def _mirrored(
    type_: str,
    short: str,
    *columns: Column,
    listed_as: str = "",
    namespaced: bool = False,
    deletion: Deletion | None = None,
) -> Kind:
    return Kind(
        type_,
        (type_.lower(), f"{type_.lower()}s", short),
        f"infra_list{listed_as or type_}s",
        f"Search{type_}s",
        (*columns, c.OBJECT_AGE),
        within=(IN_CLUSTER, IN_NAMESPACE) if namespaced else (IN_CLUSTER,),
        deletion=deletion,
    )


_CLASS = Column("CLASS", "spec.storageClassName")
MIRRORED = (
    _mirrored("Namespace", "ns", c.OBJECT_STATUS),
    _mirrored(
        "Node",
        "no",
        c.OBJECT_STATUS,
        Column("ROLE", "role"),
        Column("POOL", "poolName"),
        Column("VERSION", "status.nodeInfo.kubeletVersion"),
    ),
    _mirrored(
        "Pod",
        "po",
        c.OBJECT_STATUS,
        Column("READY", "status.readyContainers status.totalContainers", c.ratio),
        Column("RESTARTS", "status.displayRestarts"),
        Column("NODE", "spec.nodeName"),
        namespaced=True,
    ),
    _mirrored(
        "Service",
        "svc",
        Column("TYPE", "spec.type"),
        Column("CLUSTER-IP", "spec.clusterIP"),
        Column("PORTS", "spec.ports.port spec.ports.protocol", c.ports),
        namespaced=True,
    ),
    _mirrored(
        "PersistentVolume",
        "pv",
        c.OBJECT_STATUS,
        Column("CAPACITY", "spec.capacity", lambda sizes: c.plain(c.value_at(sizes, "storage"))),
        Column("CLAIM", "spec.claimRef.name"),
        _CLASS,
        listed_as="PV",
        deletion=Deletion("infra_deletePV", "pvName", 1),
    ),
    _mirrored(
        "PersistentVolumeClaim",
        "pvc",
        c.OBJECT_STATUS,
        Column("VOLUME", "spec.volumeName"),
        _CLASS,
        listed_as="PVC",
        namespaced=True,
    ),
    _mirrored(
        "VolumeAttachment",
        "va",
        Column("ATTACHED", "status.attached"),
        Column("VOLUME", "spec.source.persistentVolumeName"),
        Column("NODE", "spec.nodeName"),
    ),
)
_OWN = (CLUSTER, BYOK_CLUSTER, NODE_POOL, MACHINE, RELEASE, PLUGIN, PROVIDER_SECRET, DOMAIN)
KINDS = (*_OWN, VPN, DEVICE, *MIRRORED)
_BY_NAME = {name: kind for kind in KINDS for name in (*kind.names, kind.type.lower())}


def kind_named(name: str) -> Kind:
    spelled = name.lower().replace("-", "").replace("_", "")
    if kind := _BY_NAME.get(spelled) or _BY_NAME.get(spelled.removesuffix("s")):
        return kind
    if near := get_close_matches(spelled, _BY_NAME, n=1):
        raise typer.BadParameter(f"there is no kind {name!r}. Did you mean {near[0]!r}?")
    choices = ", ".join(kind.plural for kind in KINDS)
    raise typer.BadParameter(f"there is no kind {name!r}. The kinds are {choices}.")
