"""The kinds of the server's own records."""

from app.cli.kinds import columns as c
from app.cli.kinds.columns import Column
from app.cli.kinds.descriptor import IN_CLUSTER, IN_NAMESPACE, IN_VPN, Deletion, Kind

_ANY_CLUSTER = (
    "endpoint kubernetesVersion clusterUID lastOnlineAt ownedBy globalVPN clusterSvcCIDR bindings "
    "endOfLifeAt certificatesExpireAt lastGoodBackupAt"
)
_VERSION = Column("VERSION", "kubernetesVersion")
_WIDE_CLUSTER = (
    Column("ENDPOINT", "endpoint"),
    Column("LAST-ONLINE", "lastOnlineAt", c.age),
    Column("END-OF-LIFE", "endOfLifeAt", c.day),
    Column("CERTIFICATES", "certificatesExpireAt", c.time_left_or_ended),
    Column("BACKUP", "lastGoodBackupAt", c.age),
)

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
    "status.reason status.hosted status.backups expiryHeld unrecordedMachines",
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
BACKUP = Kind(
    "ClusterBackup",
    ("backup", "backups", "clusterbackups"),
    (
        Column("STATE", "state markedForDeletion", lambda it, gone: "Deleting" if gone else it),
        Column("REASON", "reason"),
        Column("VERSION", "kubernetesVersion"),
        Column("SIZE", "storedBytes", c.size),
        c.EXPIRES,
        c.AGE,
    ),
    "id clusterId clusterDeletedAt expiresAt state reason message takenAt kubernetesVersion "
    "etcdVersion etcdRevision objectCount sizeBytes storedBytes location",
    filters=(IN_CLUSTER,),
    has_manifest=False,
    wide=(Column("ID", "id"), Column("CLUSTER-ID", "clusterId"), Column("LOCATION", "location")),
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
    "spec.dependsOn spec.valuesFrom status.resources template fleetRelease runsAs history",
    within=(IN_CLUSTER,),
    filters=(IN_NAMESPACE,),
    searched_as="HelmRelease",
    wide=(Column("REPOSITORY", "spec.chartRepoURL"), Column("WANTED", "spec.chartVersion")),
    deletion=Deletion("infra_deleteHelmRelease", "releaseName", 0, ("force", "skipHooks")),
)
FLEET_RELEASE = Kind(
    "FleetRelease",
    ("fleetrelease", "fleetreleases", "fr"),
    (
        Column("STATUS", "status.rollout.phase"),
        Column("NAMESPACE", IN_NAMESPACE),
        Column("CHART", "spec.chartName"),
        Column("VERSION", "status.resolvedVersion"),
        Column("REVISION", "status.rollout.revision"),
        c.AGE,
    ),
    "spec.chartRepoURL spec.chartName spec.chartVersion spec.releaseName spec.clusterSelector "
    "spec.overrides.clusterSelector spec.stages spec.maxFailures spec.onFailure "
    "spec.timeoutSeconds status.resolvedVersion status.chartDigest status.rollout.revision "
    "status.rollout.phase status.rollout.message status.rollout.approvals",
    wide=(Column("SELECTOR", "spec.clusterSelector"), Column("MESSAGE", "status.rollout.message")),
    deletion=Deletion("infra_deleteFleetRelease", "name", 0, ("force",)),
)
FLEET_UPGRADE = Kind(
    "FleetUpgrade",
    ("fleetupgrade", "fleetupgrades", "fu"),
    (
        Column("STATUS", "status.rollout.phase"),
        Column("VERSION", "spec.version"),
        Column("REVISION", "status.rollout.revision"),
        c.AGE,
    ),
    "spec.version spec.clusterSelector spec.stages spec.maxFailures requestedBy.userName "
    "status.rollout.revision status.rollout.phase status.rollout.message status.rollout.approvals",
    wide=(Column("SELECTOR", "spec.clusterSelector"), Column("MESSAGE", "status.rollout.message")),
    deletion=Deletion("infra_deleteFleetUpgrade", "name", 0),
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
    deletion=Deletion("infra_deleteProviderSecret", "secretName", 4, ("force",)),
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
WEBHOOK = Kind(
    "Webhook",
    ("webhook", "webhooks"),
    (
        c.STATUS,
        Column("FORMAT", "spec.format"),
        Column("ACTIONS", "spec.actions"),
        Column("KINDS", "spec.kinds"),
        Column("CLUSTERS", "spec.clusterSelector"),
        c.AGE,
    ),
    "spec status.retryAt",
    deletion=Deletion("infra_deleteWebhook", "name", 0),
)
MIRROR_RULE = Kind(
    "MirrorRule",
    ("mirrorrule", "mirrorrules"),
    (
        c.STATUS,
        Column("RESOURCES", "spec.resources"),
        Column("CLUSTERS", "spec.clusterSelector", lambda selector: selector or "*"),
        c.AGE,
    ),
    "spec",
    wide=(Column("FIELDS", "spec.fields"),),
    deletion=Deletion("infra_deleteMirrorRule", "name", 0),
)


OWN = (
    CLUSTER,
    BYOK_CLUSTER,
    NODE_POOL,
    MACHINE,
    BACKUP,
    RELEASE,
    FLEET_RELEASE,
    FLEET_UPGRADE,
    PLUGIN,
    PROVIDER_SECRET,
    DOMAIN,
    VPN,
    DEVICE,
    GRANT,
    WEBHOOK,
    MIRROR_RULE,
)
