"""What a restore changes in a cluster's spec: the version, and the images that go with it."""

from entities.built_clusters.cluster import BuiltCluster, Cluster
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.spec import BuiltSpec
from entities.cluster_backups.backup import ClusterBackup
from entities.hosted_clusters.cluster import Component, HostedCluster, HostedClusterSpec
from entities.hosted_clusters.images import default_images
from entities.restores.restore import NOT_BROUGHT_BACK, ClusterRestore, next_revision
from entities.versions.table import VersionTable
from entities.versions.version import parsed, reported

_IN_THE_SNAPSHOT = ("distribution", "version", "podCIDR", "serviceCIDR", "dnsDomain")


def new_restore(
    table: VersionTable, backup: ClusterBackup, earlier: ClusterRestore | None
) -> ClusterRestore:
    """One that replaces an unfinished restore takes over from where that left the cluster."""
    assert backup.saved_cluster
    assert backup.taken_at
    saved = BuiltSpec.model_validate(backup.saved_cluster["spec"])
    restore = ClusterRestore(
        backup_id=backup.id,
        backup_time=backup.taken_at,
        version=_version(saved, backup.kubernetes_version),
        revision=next_revision(backup.etcd_revision or 0, earlier),
        message=NOT_BROUGHT_BACK,
    )
    if saved.hosted and saved.hosted.host_cluster:
        hosted = HostedClusterSpec.model_validate(backup.saved_cluster["spec"])
        restore.images = _images(table, hosted, restore.version, backup.etcd_version or "")
    if earlier and earlier.is_open and earlier.has_begun:
        restore.has_begun, restore.undo_backup_id = True, earlier.undo_backup_id
    return restore


def put_back(cluster: BuiltCluster, restore: ClusterRestore) -> None:
    """Kubernetes cannot be relied on to read what another version stored."""
    if cluster.spec.version == restore.version:
        return
    if isinstance(cluster, Cluster):
        cluster.first_version = cluster.first_version or cluster.spec.version
    elif isinstance(cluster, HostedCluster):
        for component, image in restore.images.items():
            cluster.spec.hosted.of(Component(component)).image = image
    cluster.spec.version = restore.version


def unlike_backup(spec: BuiltSpec, saved: BuiltSpec) -> list[str]:
    """The fields that differ, of those that a snapshot depends on."""
    new, old = spec.document(), saved.document()
    return [f"spec.{each}" for each in _IN_THE_SNAPSHOT if new[each] != old[each]]


def _version(saved: BuiltSpec, running: str | None) -> str:
    """Before an upgrade, the spec already names the next version."""
    found = reported(running)
    if found is None or found[:2] == parsed(saved.version)[:2]:
        return saved.version
    suffix = f"+k3s{found.k3s_build or 1}" if saved.distribution is Distribution.K3S else ""
    return f"v{found.series}.{found.patch}{suffix}"


def _images(
    table: VersionTable, saved: HostedClusterSpec, version: str, etcd_version: str
) -> dict[str, str]:
    """Those that the backup's spec chose itself, and else the defaults of `version`."""
    images = {str(each): image for each in Component if (image := saved.hosted.of(each).image)}
    if not (table.components_of(saved.version) and table.components_of(version)):
        return images
    usual = default_images(table, saved.distribution, saved.version)
    wanted = default_images(table, saved.distribution, version)
    if f":{etcd_version.rpartition('.')[0]}." in usual.get(Component.ETCD, ""):
        # An upgrade moves etcd first, and an older one could not open its snapshot.
        del usual[Component.ETCD]
    return images | {str(it): wanted[it] for it in usual if images.get(it) == usual[it]}
