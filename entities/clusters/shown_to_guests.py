"""Which parts of a cluster's record a guest is shown."""

from entities.access.reach import CAUSE_WITHHELD, Reach
from entities.base import Document, value_at
from entities.records.kind import NAME

IS_PARTIAL = "isPartial"
"""True in a record that was cut down for somebody who holds only namespaces."""

_KEPT = (
    *("_id", "id", "accountName", "displayName", "recordVersion", "markedForDeletion"),
    *("createdBy", "lastUpdatedBy", "creationTime", "updateTime", "ownedBy"),
    *("clusterUID", "kubernetesVersion", "lastOnlineAt", "clusterDNSSuffix"),
    *("expiresAt", "heldExpiry", "paused", "deletionProtection", "messageQueueTopicName"),
    *("metadata.name", "metadata.labels", "metadata.generation", "visibility.mode"),
    *("metadata.creationTimestamp", "metadata.deletionTimestamp"),
    *("spec.cloudProvider", "spec.availabilityMode", "spec.distribution", "spec.version"),
    "spec.dnsDomain",
    *("status.isReady", "status.phase", "status.checkList", "status.lastReadyGeneration"),
    *("syncStatus.action", "syncStatus.state", "syncStatus.recordVersion"),
)
"""For those who hold only namespaces, so a field that is added later is withheld from them.
A filter or an order reveals its field, so lists of clusters may use only these, and the region,
which guests read in the fleet summary."""


def cluster_for_guest(cluster: Document, reach: Reach) -> Document:
    if value_at(cluster, NAME) not in reach.whole:
        return _for_namespaces(cluster)
    hosted = value_at(cluster, "spec.hosted") or {}
    if not hosted.get("hostCluster"):
        return cluster
    hosted = hosted | {"hostCluster": reach.name_or_mask(hosted["hostCluster"])}
    reports: Document = {key: cluster[key] for key in ("status", "syncStatus") if key in cluster}
    spec = cluster["spec"] | {"hosted": hosted}
    return cluster | {"spec": spec, **reach.without_host_errors(reports)}


def _for_namespaces(cluster: Document) -> Document:
    shown: Document = {IS_PARTIAL: True, "globalVPN": "", "clusterSvcCIDR": "", "status": {}}
    for path in _KEPT:
        if (value := value_at(cluster, path)) is not None:
            parent, _, key = path.rpartition(".")
            (shown.setdefault(parent, {}) if parent else shown)[key] = value
    checks = value_at(cluster, "status.checks") or {}
    shown["status"]["checks"] = {name: _without_words(each) for name, each in checks.items()}
    if value_at(cluster, "status.reason"):
        shown["status"]["reason"] = CAUSE_WITHHELD
    return shown


def _without_words(check: Document) -> Document:
    """Its words may name addresses, machines, provider secrets and other namespaces' objects."""
    words = CAUSE_WITHHELD if check.get("error") else ""
    return check | {"message": words, "error": words}
