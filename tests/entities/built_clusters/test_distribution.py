import pytest

from entities.built_clusters.distribution import Distribution, check_version


@pytest.mark.parametrize(
    ("distribution", "text", "expected"),
    [
        (Distribution.KUBEADM, " 1.34.3", "v1.34.3"),
        (Distribution.K3S, "v1.33.0", "v1.33.0+k3s1"),
        (Distribution.K3S, "1.35.1+k3s2", "v1.35.1+k3s2"),
    ],
)
def test_a_version_is_written_as_the_kubelet_reports_it(distribution, text, expected):
    assert check_version(distribution, text) == expected


@pytest.mark.parametrize("text", ["", "latest", "1.34", "1.34.3+k3s1", "1.34.3; id"])
def test_anything_but_a_full_release_is_refused(text):
    with pytest.raises(ValueError, match="not a full kubeadm version"):
        check_version(Distribution.KUBEADM, text)
