import pytest

from adapters.versions import read_versions
from entities.built_clusters.distribution import Distribution
from entities.versions.change import changed_version

TABLE = read_versions()


def change(text, stored, running=None, begun=()):
    distribution = Distribution.K3S if "k3s" in stored else Distribution.KUBEADM
    running = [stored] if running is None else running
    return changed_version(TABLE, distribution, text, stored=stored, running=running, begun=begun)


@pytest.mark.parametrize("text", [None, "1.34", "v1.34", "1.34.1", "v1.34.1+k3s2"])
def test_naming_the_stored_version_changes_nothing(text):
    assert change(text, "v1.34.1+k3s2") == "v1.34.1+k3s2"


def test_a_version_that_the_table_has_dropped_is_kept():
    assert change("1.21.1", "v1.21.1") == "v1.21.1"


@pytest.mark.parametrize(
    ("stored", "text", "expected"),
    [
        ("v1.33.4", "1.34", "v1.34.3"),
        ("v1.33.4", "1.33.9", "v1.33.9"),
        ("v1.33.4+k3s1", "1.33.7", "v1.33.7+k3s3"),
        ("v1.33.7+k3s3", "1.34.5", "v1.34.5+k3s1"),
    ],
)
def test_a_later_patch_or_the_next_series_is_taken(stored, text, expected):
    assert change(text, stored) == expected


@pytest.mark.parametrize(
    ("stored", "text", "words"),
    [
        ("v1.33.4", "1.36", "skips a minor version.* Go to 1.34, then 1.35, then v1.36.5,"),
        ("v1.33.4+k3s1", "1.34", r"newer etcd.* Go to v1.33.7\+k3s3, then v1.34.3\+k3s1,"),
        ("v1.34.3", "1.33", "downgrade.* runs v1.34.3"),
        ("v1.34.3", "1.34.2", "downgrade"),
        ("v1.37.4", "1.38", "give one of 1.33, 1.34, 1.35, 1.36, 1.37"),
        ("v1.33.4", "1.34.3+k3s1", "not a supported kubeadm version"),
        ("v1.33.4", "1.34.3; id", "not a supported kubeadm version"),
    ],
)
def test_a_refusal_gives_the_path(stored, text, words):
    with pytest.raises(ValueError, match=words):
        change(text, stored)


def test_the_step_is_measured_from_what_runs():
    with pytest.raises(ValueError, match=r"runs v1\.33\.4"):
        change("1.35", "v1.34.3", ["v1.34.3", "v1.33.4"])
    with pytest.raises(ValueError, match="downgrade"):
        change("1.33.4", "v1.34.3", ["v1.34.3", "v1.33.4"])


def test_an_upgrade_can_be_taken_back_until_it_begins():
    assert change("1.33", "v1.34.3", ["v1.33.1"]) == "v1.33.1"
    with pytest.raises(ValueError, match=r"has begun to move to v1\.34\.3"):
        change("1.33", "v1.34.3", ["v1.33.1"], begun=["v1.34.3"])


def test_a_release_that_never_came_up_can_be_corrected():
    assert change("1.34.3", "v1.34.33", ["v1.33.4"], begun=["v1.34.33"]) == "v1.34.3"
