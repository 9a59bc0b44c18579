import pytest

from entities.built_clusters.distribution import Distribution, check_version, default_version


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


@pytest.mark.parametrize("text", ["", "latest", "1.34", "1.20.1", "1.34.3+k3s1", "1.34.3; id"])
def test_a_refusal_says_what_is_supported(text):
    with pytest.raises(ValueError, match=r"1\.33 to 1\.35, such as v1\.34\.3"):
        check_version(Distribution.KUBEADM, text)


@pytest.mark.parametrize("distribution", Distribution)
def test_the_default_is_supported(distribution):
    version = default_version(distribution)
    assert check_version(distribution, version) == version
