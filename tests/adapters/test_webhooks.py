import pytest

from adapters.webhooks import post
from entities.egress import EgressPolicy
from tests.support.components.canned_http import Answer, canned, serving
from tests.support.components.chart_hosts import server_tls
from tests.support.components.charts import LOOPBACK, basic_header
from tests.support.pki import Authority


def send(url, policy=LOOPBACK):
    return post(policy, f"{url}/marker-secret", {}, b"{}")


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_is_a_failure(status):
    with (
        canned(Answer(200)) as (target, followed),
        canned(Answer(status, "marker-secret", {"Location": target})) as (url, _),
    ):
        attempt = await send(url)

    assert (attempt.status, followed) == (status, [])
    assert "Redirects are not followed" in attempt.error
    assert "marker-secret" not in attempt.error


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_policy_holds_for_what_a_name_resolves_to(host):
    with canned(Answer(200)) as (url, requests):
        attempt = await send(url.replace("127.0.0.1", host), EgressPolicy())

    assert "the server's own machine" in attempt.error
    assert requests == []


async def test_silence_ends_with_the_timeout(timing):
    timing(webhook_timeout=0.1)
    with canned(None) as (url, _):
        assert (await send(url)).error == "The receiver did not answer within 0.1 s."


async def test_a_certificate_must_be_trusted():
    with serving(lambda _: Answer(200), server_tls(Authority(), "127.0.0.1")) as url:
        assert "certificate" in (await send(url)).error


async def test_a_login_in_the_url_is_sent():
    with canned(Answer(200)) as (url, requests):
        assert (await send(url.replace("//", "//me:p%40ss@"))).error is None

    assert requests[0].headers["Authorization"] == basic_header("me", "p@ss")


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("-1", 0), ("soon", 0), ("nan", 0)])
async def test_retry_after_is_read_as_seconds(header, seconds):
    with canned(Answer(429, headers={"Retry-After": header})) as (url, _):
        assert (await send(url)).retry_after == seconds


async def test_the_operators_proxy_is_used_and_the_policy_still_holds(monkeypatch):
    monkeypatch.setattr("adapters.charts.proxies._is_direct", lambda _url: False)
    with canned(Answer(200)) as (url, direct), canned(Answer(200)) as (proxy, proxied):
        monkeypatch.setenv("HTTP_PROXY", proxy)
        assert (await send(url)).error is None
        assert "the server's own machine" in (await send(url, EgressPolicy())).error

    assert ([each.target for each in proxied], direct) == ([f"{url}/marker-secret"], [])
