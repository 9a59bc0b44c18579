"""Proxies, redirects and TLS. Every name leads to loopback or nowhere."""

import ssl
from contextlib import suppress
from ipaddress import ip_network

import pytest
from yarl import URL

from adapters.charts import fetch_chart
from adapters.charts.proxies import proxy_for
from entities.charts.chart import ChartError, ChartSource, ClientCertificate, RepoCredentials
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, serving
from tests.support.components.chart_hosts import behind_login, index_of, pages, server_tls
from tests.support.components.charts import LOOPBACK, basic_header, build_chart, offline_helm
from tests.support.lab.processes import CommandFailed
from tests.support.pki import Authority
from tests.support.waiting import free_port

AUTHORITY = Authority()
REPOSITORY = {
    "/index.yaml": index_of("web"),
    "/chart.tgz": Answer(200, build_chart("web", "1.0.0", {})),
}
CREDENTIALS, HEADER = RepoCredentials("reader", "hunter2"), basic_header("reader", "hunter2")


def fetch(url, policy=LOOPBACK, **options):
    return fetch_chart(ChartSource(url, "web", "", ca_pem=AUTHORITY.pem, **options), policy)


async def failure(url, *arguments, **options):
    with pytest.raises(ChartError) as raised:
        await fetch(url, *arguments, **options)
    assert "hunter2" not in str(raised.value)
    return raised.value


def certificate_from(authority):
    identity = authority.client("me")
    return ClientCertificate(identity.certificate_pem, identity.key_pem)


async def test_https_goes_through_the_proxy_with_each_login_in_its_place(chart_proxy, monkeypatch):
    requests = []
    monkeypatch.setenv("HTTPS_PROXY", chart_proxy.url.replace("//", "//proxy:pass%40word@"))
    with serving(pages(REPOSITORY, requests), server_tls(AUTHORITY, "charts.test")) as url:
        chart_proxy.routes["charts.test:443"] = url
        # The proxy is the operator's, so it may be where callers cannot go.
        await fetch("https://charts.test", EgressPolicy(), credentials=CREDENTIALS)

    assert all(basic_header("proxy", "pass@word") in head for head in chart_proxy.heads)
    assert not any(HEADER in head for head in chart_proxy.heads)
    assert {each.headers["Authorization"] for each in requests} == {HEADER}
    assert not any("Proxy-Authorization" in each.headers for each in requests)


async def test_the_policy_holds_for_what_the_proxy_would_dial(chart_proxy):
    only = EgressPolicy(allow_only=(ip_network("127.0.0.1/32"),))
    chart_proxy.addresses = {"first.test": ["127.0.0.1"], "second.test": ["127.0.0.1", "127.0.0.2"]}
    with serving(lambda _: Answer(302, headers={"Location": "http://second.test/"})) as url:
        chart_proxy.routes["first.test:80"] = url
        error = await failure("http://first.test", only)

    assert "127.0.0.2 is outside FLEETGRAPH_EGRESS_ALLOW" in str(error)
    assert [head.split()[1] for head in chart_proxy.heads] == ["http://first.test/index.yaml"]
    assert "own machine" in str(await failure(chart_proxy.url, EgressPolicy()))


async def test_a_host_in_no_proxy_is_dialled_directly(chart_proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "other.example, .test")
    chart_proxy.addresses["charts.test"] = ["127.0.0.1"]
    with serving(pages(REPOSITORY)) as url:
        await fetch(url.replace("127.0.0.1", "charts.test"))

    assert not chart_proxy.heads


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("", "localhost:8080", True),
        ("", "[::1]", True),
        ("*", "a.test", True),
        ("A.test", "b.a.test", True),
        ("a.test", "ba.test", False),
        (".a.test", "a.test", False),
        ("*.a.test", "b.a.test", True),
        ("a.test:443", "a.test", True),
        ("a.test:8443", "a.test", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("2001:db8::1", "[2001:db8::1]", True),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
    ],
)
def test_no_proxy_is_read_as_go_documents_it(monkeypatch, no_proxy, host, is_direct):
    monkeypatch.delenv("HTTPS_PROXY", raising=False)
    monkeypatch.setenv("https_proxy", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy or " ")

    assert proxy_for(URL(f"https://{host}")) == (None if is_direct else URL("http://127.0.0.1:1"))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (None, "proxy answered HTTP 502 for charts.test"),
        ("http://me:hunter2@127.0.0.1:PORT", "proxy for charts.test cannot be used"),
        ("socks5://me:hunter2@127.0.0.1:PORT", "HTTPS_PROXY is not an http"),
    ],
)
async def test_a_failing_proxy_is_named(chart_proxy, monkeypatch, setting, message):
    if setting:
        monkeypatch.setenv("HTTPS_PROXY", setting.replace("PORT", str(free_port())))

    error = await failure("https://charts.test")

    assert message in str(error)
    assert not error.permanent


@pytest.mark.parametrize(
    ("target", "gets_login"),
    [
        ("https://files.charts.test", True),
        ("https://charts.test:8443", True),
        ("https://other.test", False),
        ("https://othercharts.test", False),
    ],
)
async def test_a_login_follows_the_redirects_that_it_follows_in_helm(
    chart_proxy, tmp_path, target, gets_login
):
    url = URL(target)
    (tmp_path / "ca.pem").write_text(AUTHORITY.pem)
    with (
        serving(behind_login(pages(REPOSITORY), HEADER), server_tls(AUTHORITY, url.host)) as real,
        serving(
            lambda got: Answer(302, headers={"Location": target + got.target}),
            server_tls(AUTHORITY, "charts.test"),
        ) as front,
    ):
        chart_proxy.routes = {"charts.test:443": front, f"{url.host}:{url.port}": real}
        by_helm = by_us = None
        with suppress(CommandFailed):
            flags = ("--username=reader", "--password=hunter2", f"--ca-file={tmp_path}/ca.pem")
            command = ("show", "chart", "web", "--repo=https://charts.test", *flags)
            by_helm = await offline_helm(tmp_path, *command, env=chart_proxy.env)
        with suppress(ChartError):
            by_us = await fetch("https://charts.test", credentials=CREDENTIALS)

    assert bool(by_us) == bool(by_helm) == gets_login


async def test_a_login_never_follows_a_redirect_out_of_tls():
    with serving(behind_login(pages(REPOSITORY), HEADER)) as plain:
        moved = Answer(302, headers={"Location": f"{plain}/index.yaml"})
        with serving(lambda _: moved, server_tls(AUTHORITY)) as url:
            assert "HTTP 401" in str(await failure(url, credentials=CREDENTIALS))


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_a_refused_handshake_names_the_client_certificate(version):
    tls = server_tls(AUTHORITY, clients=AUTHORITY)
    tls.maximum_version = version
    with serving(pages(REPOSITORY), tls) as url:
        assert await fetch(url, certificate=certificate_from(AUTHORITY))
        for certificate in (None, certificate_from(Authority("stranger"))):
            assert "client certificate" in str(await failure(url, certificate=certificate))


async def test_an_index_that_was_read_unchecked_is_not_served_to_one_who_checks():
    with serving(pages(REPOSITORY), server_tls(Authority("stranger"))) as url:
        assert await fetch(url, verify_tls=False)
        assert "is not trusted" in str(await failure(url))


@pytest.mark.parametrize(
    ("listed", "target"),
    [("chart.tgz?own=1", "/chart.tgz?sig=a%2Fb+c"), ("URL/chart.tgz", "/chart.tgz")],
)
async def test_the_query_goes_unchanged_to_the_index_and_to_relative_urls(listed, target):
    answers, requests = dict(REPOSITORY), []
    with serving(pages(answers, requests)) as url:
        answers["/index.yaml"] = index_of("web", listed.replace("URL", url))
        await fetch(f"{url}?sig=a%2Fb+c")

    assert [each.target for each in requests] == ["/index.yaml?sig=a%2Fb+c", target]
