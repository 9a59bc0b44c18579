import pytest

from adapters.versions import read_versions
from entities.base import now
from entities.built_clusters.inputs import ClusterSpecIn
from entities.cluster_backups.backup import ClusterBackup
from entities.hosted_clusters import rules
from entities.hosted_clusters.cluster import HostedCluster
from entities.records.record import SYSTEM
from entities.restores.restore import ClusterRestoreState
from entities.restores.spec import new_restore, put_back

TABLE = read_versions()


def hosted_spec(version, **hosted):
    asked = {"cloudProvider": "hosted", "version": version, "hosted": {"hostCluster": "h"} | hosted}
    return rules.plan(
        TABLE, "team", rules.with_defaults(TABLE, ClusterSpecIn.model_validate(asked))
    )


def backup_of(spec, running, etcd="3.5.24"):
    return ClusterBackup.model_construct(
        created_by=SYSTEM,
        saved_cluster={"spec": spec.document()},
        taken_at=now(),
        kubernetes_version=running,
        etcd_version=etcd,
        etcd_revision=7,
    )


def test_a_backup_from_before_an_upgrade_brings_back_the_old_version_with_its_images():
    own = {"scheduler": {"image": "registry.example.test/scheduler:own"}}
    upgraded = hosted_spec("1.34.3", **own)
    cluster = HostedCluster.model_construct(created_by=SYSTEM, spec=upgraded.model_copy(deep=True))

    put_back(cluster, new_restore(TABLE, backup_of(upgraded, "v1.33.4"), None))

    assert cluster.spec == hosted_spec("1.33.4", **own)


def test_an_etcd_that_the_upgrade_had_already_moved_stays_at_its_version():
    upgraded = hosted_spec("1.34.3")
    cluster = HostedCluster.model_construct(created_by=SYSTEM, spec=upgraded.model_copy(deep=True))

    put_back(cluster, new_restore(TABLE, backup_of(upgraded, "v1.33.4", etcd="3.6.5"), None))

    assert cluster.spec == hosted_spec("1.33.4", etcd={"image": upgraded.hosted.etcd.image})


@pytest.mark.parametrize("running", ["v1.34.3", "v1.34.3-vendor.1", None, "unknown"])
def test_otherwise_the_version_and_the_present_images_stay(running):
    present = hosted_spec("1.34.3", etcd={"image": "registry.example.test/etcd:newer"})
    cluster = HostedCluster.model_construct(created_by=SYSTEM, spec=present.model_copy(deep=True))

    put_back(cluster, new_restore(TABLE, backup_of(hosted_spec("1.34.3"), running), None))

    assert cluster.spec == present


@pytest.mark.parametrize("state", ClusterRestoreState)
def test_a_restore_that_replaces_an_unfinished_one_cannot_be_refused_back_to_running(state):
    backup = backup_of(hosted_spec("1.34.3"), "v1.34.3")
    earlier = new_restore(TABLE, backup, None)
    earlier.state, earlier.has_begun, earlier.undo_backup_id = state, True, "undo"

    later = new_restore(TABLE, backup, earlier)

    is_unfinished = state in ("RUNNING", "FAILED")
    assert (later.has_begun, later.undo_backup_id) == (
        is_unfinished,
        "undo" if is_unfinished else None,
    )
    assert later.revision > earlier.revision
