import random
import string

import pytest

from entities.charts.repo_url import masked_url, requested_url


@pytest.mark.parametrize(
    "url",
    [
        "https://charts.example.com",
        "https://example.com/api/v4/projects/12345678/packages/helm/stable/",
        "https://example.com/api/v4/projects/team%2Fcharts/packages/helm/stable",
        "https://example.com/kubernetes-sigs/aws-ebs-csi-driver/release-1.30/charts",
        "https://example.com/GoogleCloudPlatform/spark-on-k8s-operator",
        "https://example.com/artifactory/api/helm/Helm-Prod-Local",
        "https://example.com/k8snetworkplumbingwg/oauth2-proxy/sealed-secrets",
        "https://example.com/external-secrets/secrets-store-csi-driver/charts",
        "https://example.com/auth/charts",
        "https://dl.cloudsmith.io/public/team/charts/helm/charts/",
        "oci://example.com/0123456789abcdef0123456789abcdef",
        "builtin://charts",
    ],
)
def test_an_ordinary_url_is_shown_as_it_is(url):
    assert masked_url(url) == url


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("https://example.com/charts/?%s", "sig=abc&next=/a"),
        ("https://example.com?%s", "abc"),
        ("https://dl.cloudsmith.io/%s/team/charts/helm/charts/", "abcdefghijklmnop"),
        ("https://example.com/priv/%s/team", "abcdefgh"),
        ("https://example.com/F/feed/%s/helm", "123e4567-e89b-12d3-a456-426614174000"),
        ("https://example.com/%s/", "0123456789abcdef0123456789abcdef"),
        ("https://example.com/%s", "Zx-9_qLm-2Kp_w7R"),
        ("https://example.com/%s", "glpat-abcdefghij"),
        ("https://example.com/%s", "token=abc"),
        ("https://example.com/%s/charts", "{abc}"),
    ],
)
def test_a_secret_is_masked(template, secret):
    assert masked_url(template % secret) == masked_url(template % "********")
    assert masked_url(template % secret) == template % "********"


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [(string.ascii_letters + string.digits, 16), (string.ascii_letters + "0123456789-_", 22)],
)
def test_nearly_every_random_token_is_recognised(alphabet, length):
    draw = random.Random(1)
    urls = [f"https://example.com/{''.join(draw.choices(alphabet, k=length))}" for _ in range(2000)]

    assert sum(masked_url(url) == url for url in urls) <= 2


def test_the_braces_around_a_token_are_not_requested():
    assert requested_url("https://example.com/{a}/{b}?c={d}") == (
        "https://example.com/a/b",
        "c={d}",
    )
