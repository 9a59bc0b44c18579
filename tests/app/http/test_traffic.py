"""Rates, overload, proxies and other origins. Addresses here are only labels, never dialled."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from adapters.agent_program import tunnel
from adapters.oidc import Issuers
from app.settings.settings import Settings
from entities.agents.bundle import AgentBundle
from entities.errors import StartupError
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.api.operations import create_cluster
from tests.support.api.waits import WAIT, begun
from tests.support.components.canned_http import serving
from tests.support.components.oidc import BareIssuer
from tests.support.components.sockets import CHANGES, connected, listening, opened

pytestmark = pytest.mark.slow

ME = "{ infra_me { role } }"


@asynccontextmanager
async def limited(backend, api, **settings):
    """The same caller at a server with these settings, and its WebSocket's URL."""
    async with listening(backend, **settings) as url:
        root = url.replace("ws:", "http:").removesuffix("/graphql")
        async with httpx.AsyncClient(base_url=root, trust_env=False, timeout=60) as http:
            yield Api(http, api.token, api.account), url


def deferral(response):
    details = response.json()["errors"][0]["extensions"]
    assert details["retryable"]
    assert int(response.headers["Retry-After"]) == details["retryAfterSeconds"] > 0
    return response.status_code, details["code"]


async def statuses(*calls):
    return [(await call).status_code for call in calls]


async def denial(url, headers=None, **options):
    with pytest.raises(InvalidStatus) as denied:
        async with opened(url, headers, **options):
            pass
    return denied.value.response.status_code, "Retry-After" in denied.value.response.headers


async def test_a_subjects_tokens_sessions_and_sockets_share_its_rate(backend, operator, api):
    twin, namesake = await api.with_role("viewer", "a-admin"), await operator.new_account()
    async with limited(backend, api, max_requests_per_minute=3) as (api, url):
        http = api.http
        async with connected(url, api) as client:
            assert (await http.post("/auth/session", json={"token": api.token})).is_success
            await Api(http, twin.token).call(ME)
            (error,) = await client.refusal(ME)
            assert error["extensions"]["retryAfterSeconds"] > 0
        for each in (api, Api(http, None)):
            assert deferral(await each.post(ME)) == (429, "LIMIT_EXCEEDED")
        await Api(http, namesake.token).call(ME)


async def test_a_new_jwt_or_another_account_brings_no_new_allowance(backend, operator, api):
    issuer = BareIssuer()
    with serving(issuer.respond) as issuer.url:
        trusting = with_issuers(backend, Issuers([issuer.trusted()]))
        async with client_of(trusting, max_requests_per_minute=1) as http:
            jwts = [issuer.token(jti="1"), issuer.token(jti="2"), issuer.token(sub="another")]
            assert await statuses(*(Api(http, each).post(ME) for each in jwts)) == [200, 429, 200]
            calls = (Api(http, operator.token, each).post(ME) for each in (None, api.account))
            assert await statuses(*calls) == [200, 429]


async def test_failed_sign_ins_count_together_on_every_route(backend, api):
    backend = replace(backend, agent_bundle=AgentBundle("https://127.0.0.1", None, "image", b""))
    async with limited(backend, api, max_failed_sign_ins_per_minute=1) as (api, url):
        http, wrong = api.http, {"Authorization": "Bearer wrong"}
        await http.get("/auth/session", headers={"Cookie": "hotspot-session=first"})
        for response in (
            await Api(http, "wrong").post(ME),
            await http.post("/auth/session", json={"token": "wrong"}),
            await http.post("/auth/session", json={"code": "wrong"}),
            await http.get("/gateway/hub", headers=wrong),
        ):
            assert deferral(response) == (429, "LIMIT_EXCEEDED")
        agents = url.replace("/graphql", tunnel.PATH)
        assert await denial(agents, wrong, subprotocols=[tunnel.PROTOCOL]) == (429, True)
        async with opened(url) as client:
            await client.send("connection_init", payload=wrong)
            code, reason = await client.closing()
        assert (code, "Try again in" in reason) == (1013, True)
        await api.call(ME)


@asynccontextmanager
async def stalled(api):
    """A request that is in progress: the server has begun to read its body."""
    begun_reading, go_on = asyncio.Event(), asyncio.Event()

    async def body():
        begun_reading.set()
        await go_on.wait()
        yield b'{"query": "{ __typename }"}'

    headers = api.headers | {"Content-Type": "application/json"}
    sending = asyncio.ensure_future(api.http.post("/graphql", content=body(), headers=headers))
    await begun_reading.wait()
    try:
        yield
    finally:
        go_on.set()
        assert (await sending).status_code == 200


async def test_a_full_server_refuses_at_once_and_still_answers_probes(backend, api):
    async with client_of(backend, max_requests_in_progress=2) as http:
        api = Api(http, api.token)
        async with stalled(api):
            assert deferral(await api.post(ME)) == (429, "LIMIT_EXCEEDED")
            async with stalled(Api(http, None)):
                assert deferral(await api.post(ME)) == (503, "UNAVAILABLE")
                assert deferral(await http.get("/gateway/hub")) == (503, "UNAVAILABLE")
                assert await statuses(http.get("/healthz"), http.get("/readyz")) == [200, 200]
        await api.call(ME)


@pytest.mark.parametrize(
    ("setting", "refused"),
    [
        ("max_subscriptions", (503, "UNAVAILABLE")),
        ("max_account_subscriptions", (429, "LIMIT_EXCEEDED")),
    ],
)
async def test_waits_and_subscriptions_have_places_of_their_own(backend, api, setting, refused):
    await create_cluster(api, "prod")
    settings = {"max_requests_in_progress": 1, setting: 2}
    async with limited(backend, api, **settings) as (api, url), connected(url, api) as client:
        waiting = await begun(backend, api, "Cluster", "prod")
        try:
            subscription = await client.subscribe(CHANGES, kind="Pod")
            assert deferral(await api.post(WAIT, kind="Cluster", name="prod")) == refused
            (error,) = await client.refusal(CHANGES, kind="Pod")
            assert error["extensions"]["code"] == refused[1]
            await api.call(ME)

            await client.send("complete", id=subscription)
            await client.subscribe(CHANGES, kind="Pod")
        finally:
            waiting.cancel()


async def test_websockets_are_limited_for_an_account_and_in_all(backend, operator, api):
    other = await operator.new_account()
    async with limited(backend, api, max_websockets=2) as (api, url), connected(url, api):
        async with opened(url) as second:
            await second.send("connection_init", payload=api.headers)
            assert (await second.closing())[0] == 1013
        async with connected(url, other):
            assert await denial(url) == (503, True)


@pytest.mark.parametrize(("proxies", "believed"), [("127.0.0.0/8", True), ("10.0.0.0/8", False)])
async def test_only_a_trusted_proxy_is_believed(backend, api, proxies, believed):
    settings = {"trusted_proxies": proxies, "max_failed_sign_ins_per_minute": 1}
    async with limited(backend, api, **settings) as (api, url):

        def guess(token, chain):
            return api.http.post(
                "/auth/session", json={"token": token}, headers={"X-Forwarded-For": chain}
            )

        # What the client put before the proxy's own entry changes nothing.
        guesses = guess("a", "192.0.2.1"), guess("b", "192.0.2.9, 192.0.2.1")
        assert await statuses(*guesses) == [401, 429]
        assert await statuses(guess("c", "192.0.2.2")) == [401 if believed else 429]
        async with opened(url, {"X-Forwarded-For": "192.0.2.3"}) as client:
            await client.send("connection_init", payload={"Authorization": "Bearer d"})
            assert (await client.closing())[0] == (4403 if believed else 1013)
        response = await api.http.post(
            "/auth/session", json={"token": api.token}, headers={"X-Forwarded-Proto": "https"}
        )
        assert ("Secure" in response.headers["set-cookie"]) == believed


def test_a_trusted_proxy_switches_loopback_egress_off():
    assert Settings().egress_policy().allow_loopback
    assert not Settings(trusted_proxies="127.0.0.1").egress_policy().allow_loopback


async def test_a_listed_origin_may_send_a_token_but_never_use_the_cookie(backend, api):
    ours = {"Origin": "https://app.example.com"}
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type,x-account,idempotency-key",
    }
    async with client_of(backend, cors_origins="https://App.example.com:443/") as http:
        preflight = await http.options("/graphql", headers=ours | asking)
        answer = await http.post("/graphql", json={"query": ME}, headers=ours | api.headers)
        for each in (preflight, answer):
            assert each.status_code == 200
            assert each.headers["Access-Control-Allow-Origin"] == ours["Origin"]
            assert "Access-Control-Allow-Credentials" not in each.headers
        assert "Retry-After" in answer.headers["Access-Control-Expose-Headers"]

        await http.post("/auth/session", json={"token": api.token})
        assert await statuses(http.post("/graphql", json={"query": ME}, headers=ours)) == [403]
        for refused in (
            await http.options("/graphql", headers={"Origin": "https://example.com"} | asking),
            await http.options("/auth/session", headers=ours | asking),
            await api.http.options("/graphql", headers=ours | asking),
        ):
            assert "Access-Control-Allow-Origin" not in refused.headers


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRUSTED_PROXIES", "proxy.example.com"),
        ("TRUSTED_PROXIES", "10.0.0.0/8,::/0"),
        ("CORS_ORIGINS", "*"),
        ("CORS_ORIGINS", "https://app.example.com/page"),
        ("QUOTA_NODES", "-1"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"FLEETGRAPH_{name}", value)
    with pytest.raises(StartupError, match=f"^FLEETGRAPH_{name}: "):
        Settings.load()
