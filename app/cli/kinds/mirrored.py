"""The kinds that are mirrored from clusters."""

from typing import Any

from app.cli.kinds import columns as c
from app.cli.kinds.columns import Column
from app.cli.kinds.descriptor import IN_CLUSTER, IN_NAMESPACE, Deletion, Kind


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
    others["is_mirrored"] = True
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
    is_mirrored=True,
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
