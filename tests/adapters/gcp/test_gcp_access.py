import json
import socket
from dataclasses import replace
from ipaddress import ip_network

import pytest

from adapters.gcp import GcpCloud
from entities.clouds.cloud import AccessCheck
from entities.clouds.gcp_key import GOOGLE_TOKEN_URI, parse_gcp_key
from entities.egress import EgressPolicy
from entities.errors import StartupError
from tests.support.components.canned_http import Answer, canned
from tests.support.gcp.fixtures import compute_error
from tests.support.waiting import free_port

LOOPBACK = EgressPolicy(allow_only=(ip_network("127.0.0.0/8"),))
NO_LOOPBACK = EgressPolicy()


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The names that were looked up. Only `tokens.test` resolves, to loopback."""
    names, real = [], socket.getaddrinfo

    def getaddrinfo(host, *arguments, **options):
        if host != "127.0.0.1":
            names.append(host)
            if host != "tokens.test":
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


@pytest.fixture(scope="module")
def key(gcp):
    return parse_gcp_key(gcp.create_key())


@pytest.fixture
def cloud(gcp):
    return GcpCloud(gcp.url, LOOPBACK)


def assert_failed(check, explanation, retryable=False):
    assert (check.ok, check.identity, check.retryable) == (False, None, retryable)
    assert explanation in check.reason
    assert "hunter2" not in check.reason


async def test_a_key_works_until_it_is_revoked(gcp, cloud):
    text = gcp.create_key("short-lived")
    key = parse_gcp_key(text)
    assert await cloud.check_access(key) == AccessCheck(True, json.loads(text)["client_email"])
    assert gcp.calls[-1] == ("compute.regions.list", {"project": "short-lived", "maxResults": "1"})
    gcp.revoke(text)
    assert_failed(await cloud.check_access(key), "revoked or invalid")


async def test_another_accounts_private_key_does_not_sign_in(gcp, cloud, key):
    mixed = replace(key, private_key=parse_gcp_key(gcp.create_key(unique=True)).private_key)
    assert_failed(await cloud.check_access(mixed), "Invalid JWT Signature")


@pytest.mark.parametrize(
    ("switch", "explanation"),
    [
        ("disable_api", "gcloud services enable compute.googleapis.com --project troubled"),
        ("deny", "lacks the permission compute.regions.list"),
        ("delete_project", "project troubled was not found"),
    ],
)
async def test_a_projects_troubles_are_told_apart(gcp, cloud, switch, explanation):
    key = parse_gcp_key(gcp.create_key("troubled"))
    getattr(gcp, switch)("troubled")
    assert_failed(await cloud.check_access(key), explanation)
    gcp.restore("troubled")
    assert (await cloud.check_access(key)).ok


@pytest.mark.parametrize(
    ("answer", "explanation", "retryable"),
    [
        (compute_error(403, "rateLimitExceeded", "hunter2"), "throttling", True),
        (compute_error(403, "accessNotConfigured", "", "BILLING_DISABLED"), "billing", False),
        (compute_error(401, "authError", "hunter2"), "revoked or invalid", False),
        (compute_error(503, "backendError", "hunter2"), "unavailable", True),
        (Answer(404, "hunter2"), "something else answered", True),
        (Answer(400, {"error": "hunter2"}), "something else answered", True),
        (Answer(200, "<html>hunter2</html>"), "something else answered", True),
    ],
)
async def test_other_answers_of_compute_engine_are_explained(key, answer, explanation, retryable):
    with canned(answer) as (url, _):
        assert_failed(await GcpCloud(url, LOOPBACK).check_access(key), explanation, retryable)


async def test_an_unreachable_cloud_is_no_verdict_on_the_key(cloud, key):
    closed = f"http://127.0.0.1:{free_port()}"
    assert_failed(await GcpCloud(closed, LOOPBACK).check_access(key), "Compute Engine could", True)
    for token_uri, explanation in [
        (closed, "connection failed"),
        ("https://missing.test/token", "did not resolve"),
        (key.token_uri.replace("http:", "https:"), "TLS failed"),
    ]:
        assert_failed(
            await cloud.check_access(replace(key, token_uri=token_uri)), explanation, True
        )


async def test_a_hanging_token_service_times_out(cloud, key, timing):
    timing(gcp_token_timeout=0.2)
    with canned(None) as (url, _):
        assert_failed(await cloud.check_access(replace(key, token_uri=url)), "timed out", True)


@pytest.mark.parametrize(
    "token_uri",
    [
        GOOGLE_TOKEN_URI,
        "https://accounts.google.com/o/oauth2/token",
        "https://WWW.googleapis.com./",
    ],
)
async def test_the_operators_endpoint_is_trusted_and_stands_in_for_google(
    gcp, key, lookups, monkeypatch, token_uri
):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/missing.json")
    monkeypatch.setenv("GOOGLE_CLOUD_UNIVERSE_DOMAIN", "elsewhere.test")
    cloud = GcpCloud(f"{gcp.url}/", NO_LOOPBACK)
    assert (await cloud.check_access(replace(key, token_uri=token_uri))).ok
    assert lookups == []


@pytest.mark.parametrize("host", ["127.0.0.1", "tokens.test", "[::ffff:127.0.0.1]"])
async def test_the_policy_judges_the_address_that_token_uri_leads_to(gcp, key, host):
    with canned(Answer(404)) as (url, requests):
        key = replace(key, token_uri=url.replace("127.0.0.1", host))
        check = await GcpCloud(gcp.url, NO_LOOPBACK).check_access(key)
    assert_failed(check, "FLEETGRAPH_EGRESS_ALLOW")
    assert requests == []


async def test_a_permitted_name_is_resolved_once(cloud, key, lookups):
    named = replace(key, token_uri=key.token_uri.replace("127.0.0.1", "tokens.test"))
    assert (await cloud.check_access(named)).ok
    assert lookups == ["tokens.test"]


async def test_a_redirect_from_token_uri_is_not_followed(cloud, key):
    with (
        canned(Answer(404)) as (target, requests),
        canned(Answer(307, headers={"Location": target})) as (url, _),
    ):
        assert_failed(await cloud.check_access(replace(key, token_uri=url)), "redirect")
    assert requests == []


@pytest.mark.parametrize(
    ("answer", "explanation", "retryable"),
    [
        (Answer(200, "hunter2"), "like a token service", False),
        (Answer(200, {"access_token": "hunter2\r\nHeader: 1"}), "like a token service", False),
        (Answer(200, {"access_token": "hunter2" * 10_000}), "like a token service", False),
        (Answer(403, {"error": "hunter2", "error_description": "hunter2"}), "HTTP 403", False),
        (Answer(400, {"error": {"message": "hunter2"}}), "HTTP 400", False),
        (Answer(400, {"error": "invalid_scope", "debug": "hunter2"}), "invalid_scope", False),
        (
            Answer(400, {"error": "invalid_grant", "error_description": "a reasonable timeframe"}),
            "clock",
            False,
        ),
        (Answer(500, "hunter2"), "HTTP 500", True),
    ],
)
async def test_only_oauth_errors_are_relayed(cloud, key, answer, explanation, retryable):
    with canned(answer) as (url, _):
        assert_failed(await cloud.check_access(replace(key, token_uri=url)), explanation, retryable)


def test_a_malformed_endpoint_stops_the_start():
    with pytest.raises(StartupError, match="FLEETGRAPH_GCP_ENDPOINT"):
        GcpCloud("localhost:9000", LOOPBACK)
