import pytest

from entities.base import Model
from entities.charts.chart import (
    ChartError,
    ChartName,
    ChartSource,
    RepoCredentials,
    RepoUrl,
    VersionRange,
)
from entities.errors import BadInput
from entities.validation import validated


class Input(Model):
    url: RepoUrl = "https://charts.example.com"
    name: ChartName = "web"
    version: VersionRange = ""


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("url", "https://charts.example.com/"),
        ("url", "http://[::1]:8080/api/v4/projects/a%2Fb/packages/helm/stable"),
        ("url", "https://example.com/gh/team/charts@main"),
        ("url", "https://example.com?sig=a%2Fb&by=me@example.com"),
        ("url", "oci://registry.example.com:5000"),
        ("url", "oci://registry.example.com/team/helm-charts"),
        ("name", "kube-prometheus_Stack.v2"),
        ("version", ""),
        ("version", " >=1.2, <2 || v3.0.0-rc.1+b\n"),
    ],
)
def test_ordinary_input_is_kept(field, text):
    assert getattr(validated(Input, {field: text}), field) == text.strip()


@pytest.mark.parametrize(
    ("field", "text", "reason"),
    [
        ("url", "/srv/charts", "local path"),
        ("url", "./charts", "local path"),
        ("url", "C:\\charts", "local path"),
        ("url", "FILE:///srv/charts", "local path"),
        ("url", "--repo=x", "flag"),
        ("url", "charts.example.com", "must start with"),
        ("url", "s3://bucket/charts", "must start with"),
        ("url", "https://me:hunter2@example.com", "credentials"),
        ("url", "https://me:hunter2#x@example.com", "credentials"),
        ("url", "https://me:hunter2/x@example.com", "valid host"),
        ("url", "oci://example.com?token=hunter2", "query"),
        ("url", "https://example.com/#hunter2", "fragment"),
        ("url", "https://example.com/a\nb", "control characters"),
        ("url", "https://", "valid host"),
        ("url", "https://example.com:99999", "valid host"),
        ("url", "https://a..example.com", "valid host"),
        ("url", "oci://example.com/charts/web:1.0.0", "version separately"),
        ("url", "oci://example.com/../web", "lowercase"),
        ("name", "--post-renderer", "flag"),
        ("name", "stable/web", "name alone"),
        ("name", "..", "start with a letter"),
        ("name", "", "1 to 250"),
        ("version", "--devel", "must be a version"),
        ("version", "1 " * 200, "at most 256"),
    ],
)
def test_bad_input_is_refused_with_its_reason(field, text, reason):
    with pytest.raises(BadInput, match=f"^{field}: .*{reason}") as raised:
        validated(Input, {field: text})

    assert "hunter2" not in str(raised.value)


def test_a_source_does_not_show_its_credentials():
    source = ChartSource("https://example.com", "web", "", RepoCredentials("token1", "hunter2"))

    assert "token1" not in repr(source)
    assert "hunter2" not in repr(source)


def test_only_plausible_names_are_suggested():
    source = ChartSource("https://example.com", "prom", "")

    error = ChartError.unknown_chart(source, ["kube-prometheus-stack", "prom\n<b>", "redis"])

    assert str(error).endswith("did you mean kube-prometheus-stack?")
