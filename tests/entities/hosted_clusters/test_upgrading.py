import pytest

from adapters.versions import read_versions
from entities.base import now
from entities.built_clusters.inputs import ClusterSpecIn
from entities.built_clusters.pki import ClusterPki
from entities.built_clusters.upgrade import ClusterUpgradeState
from entities.hosted_clusters import rules, upgrading
from entities.hosted_clusters.cluster import Component, HostedCluster
from entities.hosted_clusters.components import Layout, define
from entities.hosted_clusters.pki import HostedPki, current_leaves
from entities.hosted_clusters.spec import HostedSpec
from entities.records.record import SYSTEM

TABLE = read_versions()


def founded(version, distribution="kubeadm", **hosted):
    sent = {"cloudProvider": "hosted", "version": version, "distribution": distribution}
    wanted = ClusterSpecIn.model_validate(sent | {"hosted": {"hostCluster": "host"} | hosted})
    spec = rules.plan(TABLE, "team", rules.with_defaults(TABLE, wanted))
    return HostedCluster.model_construct(spec=spec, founded_at=now(), created_by=SYSTEM)


def updated(before, version=None, **hosted):
    after = before.model_copy(deep=True)
    after.spec.hosted = rules.changed_plan(before.spec.hosted, HostedSpec.model_validate(hosted))
    wanted = upgrading.wanted_version(TABLE, before, version)
    faults = {it.path: it.message for it in upgrading.change_version(TABLE, before, after, wanted)}
    return faults or after


def tags(spec):
    return [spec.hosted.of(each).image.rpartition(":")[2] for each in Component]


def test_the_spec_moves_at_once_while_each_step_keeps_what_it_ran():
    after = updated(founded("1.36"), "1.37")

    assert tags(after.spec) == ["3.7.0-0", "v1.37.4", "v1.37.4", "v1.37.4"]
    assert tags(after.spec_for(Component.ETCD))[0] == "3.6.8-0"
    assert after.spec_for("workers").version == "v1.36.5"
    assert after.upgrade.etcd_first.endswith("/etcd:3.6.16-0")


def test_etcd_never_goes_back_and_takes_no_step_that_it_has_passed():
    newer = founded("1.35", etcd={"image": "registry.k8s.io/etcd:3.6.16-0"})
    assert tags(updated(newer, "1.36").spec)[0] == "3.6.16-0"
    ready = founded("1.36", etcd={"image": "registry.k8s.io/etcd:3.6.16-0"})
    assert updated(ready, "1.37").upgrade.etcd_first is None


def test_an_image_of_the_users_own_must_be_given_anew_except_etcds():
    before = founded("1.33", scheduler={"image": "own.test/s:1"}, etcd={"image": "own.test/e:1"})
    assert set(updated(before, "1.34")) == {"hosted.scheduler.image"}

    after = updated(before, "1.34", scheduler={"image": "own.test/s:2"})
    assert tags(after.spec) == ["1", "v1.34.3", "v1.34.3", "2"]
    assert after.upgrade.etcd_first is None


def test_a_manifest_from_before_the_upgrade_cannot_bring_the_old_images_back():
    before = founded("1.33")
    exported = before.spec.hosted.document()

    after = updated(before, "1.34", **exported)
    assert tags(after.spec) == ["3.6.5-0", "v1.34.3", "v1.34.3", "v1.34.3"]
    assert set(updated(after, "1.34", **exported)) == {f"hosted.{it}.image" for it in Component}


def test_nor_with_the_next_version_nor_after_a_patch():
    before = founded("1.33")
    exported = before.spec.hosted.document()
    images = {f"hosted.{it}.image" for it in Component}

    upgraded = updated(before, "1.34", **exported)
    upgraded.upgrade.state = ClusterUpgradeState.DONE
    assert updated(upgraded, "1.35", **exported).keys() == images

    patched = updated(before, "1.33.9", **exported)
    assert updated(patched, "1.33.9", **exported).keys() == images - {"hosted.etcd.image"}


def test_a_corrected_release_does_not_inherit_the_failure():
    stuck = updated(founded("1.33"), "1.34.33")
    stuck.upgrade.has_moved, stuck.upgrade.state = True, ClusterUpgradeState.FAILED
    assert updated(stuck, "1.34.3").upgrade.state is ClusterUpgradeState.RUNNING


def test_an_upgrade_that_has_moved_nothing_is_taken_back_whole():
    before = founded("1.33.2")
    back = updated(updated(before, "1.34"), "1.33")
    assert (back.spec, back.open_upgrade) == (before.spec, None)


def test_the_next_series_waits_for_the_upgrade_that_is_open():
    with pytest.raises(ValueError, match=r"skips a minor version: the cluster runs v1\.33\.4"):
        updated(updated(founded("1.33"), "1.34"), "1.35")
    patching = updated(founded("1.33"), "1.33.9")
    patching.upgrade.has_moved = True
    with pytest.raises(ValueError, match="Let it finish first"):
        updated(patching, "1.34")


def test_an_image_that_was_set_by_hand_counts_as_what_runs():
    behind = founded("1.34", apiServer={"image": "registry.k8s.io/kube-apiserver:v1.33.4"})
    with pytest.raises(ValueError, match="skips a minor version"):
        updated(behind, "1.35")


def test_k3s_is_one_step_and_has_no_etcd_to_wait_for():
    after = updated(founded("1.33.4", "k3s"), "1.34")
    assert after.spec.hosted.api_server.image == "rancher/k3s:v1.34.3-k3s1"
    assert [(step, it.image) for step, it in after.upgrade.outgoing.items()] == [
        (Component.API_SERVER, "rancher/k3s:v1.33.4-k3s1")
    ]


@pytest.mark.parametrize(
    ("version", "image", "prefix"),
    [
        ("1.36", None, "--experimental-"),
        ("1.37", None, "--"),
        ("1.37", "own.test/e:3.6.9", "--experimental-"),
        ("1.34", "own.test/e:2026.1.15", "--experimental-"),
    ],
)
def test_etcds_flags_follow_its_own_version(version, image, prefix):
    spec = founded(version, etcd={"replicas": 3, "image": image}).spec
    authorities = ClusterPki.generate()
    pki = HostedPki(authorities, current_leaves(authorities, None, spec, [], []))
    layout = Layout(".", "data", "0.0.0.0", "https://a", {"a": "a", "b": "b"}, ("a", "a"))
    flags = define(Component.ETCD, spec, pki, layout).flags
    assert [each for each in flags if "san-verification" in each] == [
        f"{prefix}peer-skip-client-san-verification=true"
    ]
