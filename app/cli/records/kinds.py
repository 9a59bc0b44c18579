"""What the commands know of each kind of record: its names, root fields and columns.

A kind without an entry here gets a default from its descriptor in `entities`. Loading those is
slow, so it happens only for a name that no entry has.
"""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import typer

from app.cli.records import columns as c
from app.cli.records.columns import Column

NAME = "metadata.name"
IN_CLUSTER, IN_NAMESPACE, IN_VPN = "clusterName", "metadata.namespace", "globalVPNName"


@dataclass(frozen=True)
class Deletion:
    field: str
    name_argument: str
    stage: int
    """Lower stages are deleted first, because their records depend on those of higher ones."""
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind:
    type: str
    """As in the schema and in manifests."""
    names: tuple[str, ...]
    """The singular, the plural, and then the others."""
    columns: tuple[Column, ...]
    details: str = "spec status"
    """Dotted paths for `describe`. An object stands for all that is in it, so none may hold or
    make a credential."""
    within: tuple[str, ...] = ()
    """The fields that a name is unique in."""
    filters: tuple[str, ...] = ()
    """Further such fields that a list can be narrowed by."""
    parent: "Kind | None" = None
    """The kind whose records the API lists this one for, one at a time."""
    name_path: str = NAME
    listed_as: str = ""
    searched_as: str = ""
    """What follows `infra_list` and `Search` in the schema, if it is not the type with an `s`."""
    has_manifest: bool = True
    has_checks: bool = True
    deletion: Deletion | None = None
    wide: tuple[Column, ...] = ()
    """What `-o wide` adds."""
    status_filter: str = ""
    """The filter that `--status` sets."""
    has_images: bool = False
    only: str = ""
    """For a part of a type's records: their `kind`."""

    @property
    def list_field(self) -> str:
        return f"infra_list{self.listed_as or f'{self.type}s'}"

    @property
    def search_type(self) -> str:
        return f"Search{self.searched_as or f'{self.type}s'}"

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def spellings(self) -> set[str]:
        return {*self.names, (self.only or self.type).lower()}

    @property
    def plural(self) -> str:
        return self.names[1]


_ANY_CLUSTER = (
    "endpoint kubernetesVersion clusterUID lastOnlineAt ownedBy globalVPN clusterSvcCIDR bindings"
)
_VERSION = Column("VERSION", "kubernetesVersion")
_WIDE_CLUSTER = (Column("ENDPOINT", "endpoint"), Column("LAST-ONLINE", "lastOnlineAt", c.age))

CLUSTER = Kind(
    "Cluster",
    ("cluster", "clusters", "cl"),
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
    searched_as="Cluster",
    wide=_WIDE_CLUSTER,
    deletion=Deletion("infra_deleteCluster", "name", 2, ("cascade", "force")),
)
BYOK_CLUSTER = Kind(
    "BYOKCluster",
    ("byokcluster", "byokclusters", "byok"),
    (c.ATTACHED_STATUS, Column("PROVIDER", "", lambda: "byok"), _VERSION, c.AGE),
    f"{_ANY_CLUSTER} deletionProtection protectedBy.userName visibility agent",
    searched_as="Cluster",
    wide=_WIDE_CLUSTER,
    deletion=Deletion("infra_deleteBYOKCluster", "name", 3, ("cascade",)),
)
NODE_POOL = Kind(
    "NodePool",
    ("nodepool", "nodepools", "np", "pool", "pools"),
    (
        c.STATUS,
        Column("PROVIDER", "spec.cloudProvider"),
        Column("MIN", "spec.minCount"),
        Column("MAX", "spec.maxCount"),
        c.AGE,
    ),
    "spec lastFailure.machineName lastFailure.message lastFailure.time",
    within=(IN_CLUSTER,),
    parent=CLUSTER,
    searched_as="Nodepool",
    deletion=Deletion("infra_deleteNodePool", "poolName", 1, ("destroyVolumes",)),
)
MACHINE = Kind(
    "Machine",
    ("machine", "machines", "ma"),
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
    has_manifest=False,
    wide=(Column("PUBLIC-ADDRESS", "publicAddress"), Column("INSTANCE", "instanceId")),
    deletion=Deletion("infra_removeNode", "nodeName", 1, ("destroyVolumes",)),
)
RELEASE = Kind(
    "HelmRelease",
    ("helmrelease", "helmreleases", "hr", "release", "releases"),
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
    "status.resources template runsAs history",
    within=(IN_CLUSTER,),
    filters=(IN_NAMESPACE,),
    searched_as="HelmRelease",
    wide=(Column("REPOSITORY", "spec.chartRepoURL"), Column("WANTED", "spec.chartVersion")),
    deletion=Deletion("infra_deleteHelmRelease", "releaseName", 0, ("force", "skipHooks")),
)
PLUGIN = Kind(
    "ClusterPlugin",
    ("clusterplugin", "clusterplugins", "cp", "plugin", "plugins"),
    (c.STATUS, Column("INSTALLED", "summary.installed summary.total", c.ratio), c.AGE),
    "spec.targets spec.install.containers.name spec.install.containers.image spec.backoffLimit "
    "spec.timeoutSeconds summary",
    deletion=Deletion("infra_deleteClusterPlugin", "name", 0, ("force",)),
)
PROVIDER_SECRET = Kind(
    "CloudProviderSecret",
    ("providersecret", "providersecrets", "secret", "secrets", "cloudprovidersecrets"),
    (Column("PROVIDER", "cloudProviderName"), c.AGE),
    "cloudProviderName aws.authMechanism aws.authSecretKeys.accessKey aws.assumeRoleParams "
    "gcp.projectId gcp.clientEmail",
    listed_as="ProviderSecrets",
    searched_as="ProviderSecret",
    has_checks=False,
    deletion=Deletion("infra_deleteProviderSecret", "secretName", 4),
)
DOMAIN = Kind(
    "DomainEntry",
    ("domain", "domains", "domainentries"),
    (Column("CLUSTER", IN_CLUSTER), Column("INGRESSES", "ingresses"), c.AGE),
    "clusterName ingresses",
    name_path="domainName",
    filters=(IN_CLUSTER,),
    listed_as="DomainEntries",
    searched_as="DomainEntry",
    has_checks=False,
    deletion=Deletion("infra_deleteDomainEntry", "domainName", 0),
)
VPN = Kind(
    "GlobalVPN",
    ("vpn", "vpns", "gvpn", "globalvpns"),
    (
        Column("CIDR", "CIDR"),
        Column("ENDPOINT", "endpoint reportedEndpoint", c.first),
        Column("CLUSTERS", "numAllocatedClusterCIDRs"),
        Column("DEVICES", "numAllocatedDevices"),
        c.AGE,
    ),
    "CIDR allocatableCIDRSuffix wgInterface endpoint reportedEndpoint gatewayPublicKey "
    "numAllocatedClusterCIDRs numAllocatedDevices gateway.online gateway.lastSeenAt",
    has_checks=False,
    deletion=Deletion("infra_deleteGlobalVPN", "name", 4),
)
DEVICE = Kind(
    "GlobalVPNDevice",
    ("device", "devices", "dev", "globalvpndevices"),
    (Column("ADDRESS", "ipAddr"), Column("HANDSHAKE", "lastHandshakeAt", c.age), c.EXPIRES, c.AGE),
    "ipAddr publicKey bringsOwnKey expiresAt lastHandshakeAt publicEndpoint",
    within=(IN_VPN,),
    parent=VPN,
    has_checks=False,
    deletion=Deletion("infra_deleteGlobalVPNDevice", "deviceName", 0),
)
GRANT = Kind(
    "Grant",
    ("grant", "grants"),
    (
        Column("STATUS", "expired", lambda expired: "Expired" if expired else "Active"),
        Column("SUBJECTS", "spec.subjects spec.groups", c.subjects_and_groups),
        Column("ROLE", "spec.role"),
        Column("CLUSTERS", "spec.clusterSelector spec.clusterNames", c.first),
        c.NAMESPACES,
        c.EXPIRES,
        c.AGE,
    ),
    "spec expiresAt expired",
    has_checks=False,
    deletion=Deletion("infra_deleteGrant", "name", 0),
)


def _mirrored(type_: str, short: str, *columns: Column, **others: Any) -> Kind:
    """`short` holds the other names, with spaces between them."""
    singular = others.get("only", type_).lower()
    if singular.endswith("s"):
        others["listed_as"] = others["searched_as"] = f"{type_}es"
    names = singular, singular + ("es" if singular.endswith("s") else "s"), *short.split()
    others.setdefault("within", (IN_CLUSTER,))
    if c.OBJECT_STATUS in columns:
        others["status_filter"] = "displayStatus"
    columns += (c.OBJECT_AGE,)
    return Kind(type_, names, columns, has_manifest=False, has_checks=False, **others)


_NAMESPACED = (IN_CLUSTER, IN_NAMESPACE)
_CLASS = Column("CLASS", "spec.storageClassName")
_ACCESS, _MODE = Column("ACCESS-MODES", "spec.accessModes"), Column("VOLUMEMODE", "spec.volumeMode")
_BALANCER = "status.loadBalancer.ingress.ip status.loadBalancer.ingress.hostname"
_HEALTH = Column("STATUS", "status.health")
_READY = Column("READY", "status.readyReplicas status.desiredReplicas", c.ratio)
_ROLLOUT = (
    _READY,
    Column("UP-TO-DATE", "status.updatedReplicas"),
    Column("AVAILABLE", "status.availableReplicas"),
)


def _workloads(short: str, *columns: Column, **others: Any) -> Kind:
    wide = (
        Column("REASON", "status.reason"),
        Column("CONTAINERS", "spec.containers.name"),
        Column("IMAGES", "spec.containers.image"),
    )
    others["details"] = "kind spec status"
    others |= {"within": _NAMESPACED, "wide": wide, "status_filter": "health", "has_images": True}
    return _mirrored("Workload", short, _HEALTH, *columns, **others)


WORKLOAD = _workloads("", Column("KIND", "kind"), _READY)
WORKLOAD_KINDS = (
    _workloads("deploy", *_ROLLOUT, only="Deployment"),
    _workloads("sts", *_ROLLOUT, only="StatefulSet"),
    _workloads("ds", *_ROLLOUT, only="DaemonSet"),
    _workloads(
        "",
        Column(
            "COMPLETIONS",
            "status.succeeded spec.completions",
            lambda done, wanted: c.ratio(done or 0, 1 if wanted is None else wanted),
        ),
        only="Job",
    ),
    _workloads(
        "cj",
        Column("SCHEDULE", "spec.schedule"),
        Column("ACTIVE", "status.active"),
        Column("LAST-SCHEDULE", "status.lastScheduleTime", c.age),
        only="CronJob",
    ),
)
WARNING = Kind(
    "WarningEvent",
    ("warning", "warnings", "warningevents"),
    (
        Column("LAST-SEEN", "lastSeenAt", c.age),
        Column("COUNT", "count"),
        Column("REASON", "reason"),
        Column("OBJECT", "involvedObject.kind involvedObject.name", c.reference),
        Column("MESSAGE", "message"),
    ),
    "involvedObject reason message count firstSeenAt lastSeenAt reportingComponent",
    within=_NAMESPACED,
    has_manifest=False,
    has_checks=False,
)
MIRRORED = (
    _mirrored("Namespace", "ns", c.OBJECT_STATUS),
    _mirrored(
        "Node",
        "no",
        c.OBJECT_STATUS,
        Column("ROLE", "role"),
        Column("POOL", "poolName"),
        Column("VERSION", "status.nodeInfo.kubeletVersion"),
        wide=(
            *(c.node_address(each) for each in ("Internal", "External")),
            Column("ZONE", "zone"),
            Column("TYPE", "instanceType"),
            Column("OS-IMAGE", "status.nodeInfo.osImage"),
            Column("KERNEL-VERSION", "status.nodeInfo.kernelVersion"),
            Column("CONTAINER-RUNTIME", "status.nodeInfo.containerRuntimeVersion"),
        ),
    ),
    _mirrored(
        "Pod",
        "po",
        c.OBJECT_STATUS,
        Column("READY", "status.readyContainers status.totalContainers", c.ratio),
        Column("RESTARTS", "status.displayRestarts"),
        Column("NODE", "spec.nodeName"),
        within=_NAMESPACED,
        wide=(Column("IP", "status.podIP"), Column("IMAGES", "spec.containers.image")),
        has_images=True,
    ),
    _mirrored(
        "Service",
        "svc",
        Column("TYPE", "spec.type"),
        Column("CLUSTER-IP", "spec.clusterIP"),
        Column("PORTS", "spec.ports.port spec.ports.protocol", c.ports),
        wide=(
            Column("EXTERNAL-IP", f"{_BALANCER} spec.externalIPs", c.joined),
            Column("SELECTOR", "spec.selector", c.pairs),
        ),
        within=_NAMESPACED,
    ),
    _mirrored(
        "PersistentVolume",
        "pv",
        c.OBJECT_STATUS,
        Column("CAPACITY", "spec.capacity", c.storage),
        Column("CLAIM", "spec.claimRef.name"),
        _CLASS,
        wide=(_ACCESS, Column("RECLAIM-POLICY", "spec.persistentVolumeReclaimPolicy"), _MODE),
        listed_as="PVs",
        deletion=Deletion("infra_deletePV", "pvName", 1),
    ),
    _mirrored(
        "PersistentVolumeClaim",
        "pvc",
        c.OBJECT_STATUS,
        Column("VOLUME", "spec.volumeName"),
        _CLASS,
        wide=(Column("CAPACITY", "status.capacity", c.storage), _ACCESS, _MODE),
        listed_as="PVCs",
        within=_NAMESPACED,
    ),
    _mirrored(
        "VolumeAttachment",
        "va",
        Column("ATTACHED", "status.attached"),
        Column("VOLUME", "spec.source.persistentVolumeName"),
        Column("NODE", "spec.nodeName"),
    ),
    WORKLOAD,
    *WORKLOAD_KINDS,
    _mirrored(
        "Ingress",
        "ing",
        Column("CLASS", "spec.ingressClassName"),
        Column("HOSTS", "spec.hosts", lambda hosts: c.plain(hosts or "*")),
        Column("ADDRESS", _BALANCER, c.joined),
        wide=(Column("SERVICES", "spec.serviceNames"), Column("TLS", "spec.tls.secretName")),
        within=_NAMESPACED,
    ),
    _mirrored(
        "StorageClass",
        "sc",
        Column("DEFAULT", "isDefault"),
        Column("PROVISIONER", "provisioner"),
        Column("RECLAIM-POLICY", "reclaimPolicy"),
        Column("BINDING-MODE", "volumeBindingMode"),
        wide=(Column("EXPANDS", "allowVolumeExpansion", lambda allows: c.plain(bool(allows))),),
        details="isDefault provisioner parameters reclaimPolicy mountOptions "
        "allowVolumeExpansion volumeBindingMode allowedTopologies",
    ),
    WARNING,
    _mirrored(
        "InstalledRelease",
        "ir",
        Column("STATUS", "status.releaseStatus"),
        Column("CHART", "spec.chartName"),
        Column("VERSION", "spec.chartVersion"),
        Column("APP-VERSION", "spec.appVersion"),
        Column("REVISION", "status.revision"),
        Column("MANAGED-BY", "helmRelease.metadata.name"),
        wide=(Column("DEPLOYED", "status.lastDeployedAt", c.age),),
        within=_NAMESPACED,
        status_filter="releaseStatus",
    ),
    _mirrored(
        "TlsCertificate",
        "certificate certificates cert",
        Column("STATUS", "state"),
        Column("EXPIRES", "expiresAt", c.time_left_or_ended),
        Column("NAMES", "names"),
        wide=(Column("SUBJECT", "subject"), Column("ISSUER", "issuer")),
        details="state subject issuer names notBefore notAfter expiresAt chain",
        within=_NAMESPACED,
        status_filter="state",
    ),
)
_OWN = (CLUSTER, BYOK_CLUSTER, NODE_POOL, MACHINE, RELEASE, PLUGIN, PROVIDER_SECRET, DOMAIN)
KINDS = (*_OWN, VPN, DEVICE, GRANT, *MIRRORED)


def every_kind() -> list[Kind]:
    """`KINDS`, and a default for each of the others."""
    from entities.records.status import ReconciledRecord
    from entities.registry import RecordKind

    kinds, known = list(KINDS), {kind.type for kind in KINDS}
    for each in (each for each in RecordKind if each not in known):
        has_checks = issubclass(each.stored.model, ReconciledRecord)
        has_spec = "spec" in each.stored.model.model_fields
        default = Kind(
            each.value,
            (each.lower(), f"{each.lower()}s"),
            (c.STATUS, c.AGE) if has_checks else (c.AGE,),
            "spec" if has_spec and not each.descriptor.secret_paths else "",
            within=each.stored.key[:-1],
            name_path=each.stored.name_path,
            has_manifest=each.descriptor.manifest is not None,
            has_checks=has_checks,
            deletion=Deletion(f"infra_delete{each}", "name", 0),
        )
        kinds.append(default)
    return kinds


def kind_named(name: str) -> Kind:
    spelled = name.lower().replace("-", "").replace("_", "")
    for kinds in (lambda: KINDS, every_kind):
        by_name = {each: kind for kind in kinds() for each in kind.spellings}
        if kind := by_name.get(spelled) or by_name.get(spelled.removesuffix("s")):
            return kind
    if near := get_close_matches(spelled, by_name, n=1):
        raise typer.BadParameter(f"there is no kind {name!r}. Did you mean {near[0]!r}?")
    choices = ", ".join(kind.plural for kind in every_kind())
    raise typer.BadParameter(f"there is no kind {name!r}. The kinds are {choices}.")
